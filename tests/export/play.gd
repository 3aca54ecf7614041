# Plays imported files. Reads the jobs from jobs.json, and writes what it saw to played.json.
extends SceneTree


func _process(_delta: float) -> bool:
	var jobs: Array = JSON.parse_string(FileAccess.get_file_as_string("res://jobs.json"))
	var answer := JSON.stringify(jobs.map(play))
	FileAccess.open("res://played.json", FileAccess.WRITE).store_string(answer)
	return true


func play(job: Dictionary) -> Dictionary:
	var body := Node3D.new()
	root.add_child(body)
	body.add_child(load(job.file).instantiate())
	var player: AnimationPlayer = nodes(body, "AnimationPlayer")[0]
	var skeleton: Skeleton3D = nodes(body, "Skeleton3D")[0]
	var animations := {}
	for name in player.get_animation_list():
		var animation := player.get_animation(name)
		animations[name] = [animation.length, animation.loop_mode == Animation.LOOP_LINEAR]
	if job.root:
		var path := player.get_node(player.root_node).get_path_to(skeleton)
		player.root_motion_track = NodePath("%s:%s" % [path, job.root])

	player.callback_mode_process = AnimationMixer.ANIMATION_CALLBACK_MODE_PROCESS_MANUAL
	player.play(job.animation if job.animation else animations.keys()[0])
	player.advance(0)
	var frames := []
	var now := 0.0
	var playing := player.get_animation(player.current_animation)
	# A player that reaches the end drops the root motion of that last step.
	var last: float = INF if playing.loop_mode else playing.length - 1e-4
	for wanted in job.seconds:
		var time: float = min(wanted, last) if job.root else wanted
		player.advance(time - now)
		now = time
		if job.root:
			drive(body, player)
		frames.append({
			"body": rows(body.global_transform),
			"bones": bones(skeleton),
			"vertices": vertices(body, skeleton),
		})
	var track := str(player.root_motion_track)
	body.free()
	return {"animations": animations, "track": track, "frames": frames}


# As Godot's manual has it for AnimationMixer, but without physics.
func drive(body: Node3D, player: AnimationPlayer) -> void:
	body.quaternion = (body.quaternion * player.get_root_motion_rotation()).normalized()
	var heading := player.get_root_motion_rotation_accumulator().inverse() * body.quaternion
	body.position += heading * player.get_root_motion_position()


func bones(skeleton: Skeleton3D) -> Dictionary:
	var poses := {}
	for bone in skeleton.get_bone_count():
		poses[skeleton.get_bone_name(bone)] = rows(in_world(skeleton, bone))
	return poses


# Without a window nothing is skinned, so this blends Godot's own binds, weights and poses.
func vertices(body: Node3D, skeleton: Skeleton3D) -> Dictionary:
	var meshes := {}
	for instance in nodes(body, "MeshInstance3D").filter(func(node): return node.skin):
		var skin: Skin = instance.skin
		var binds := []
		for bind in skin.get_bind_count():
			var bone := skeleton.find_bone(skin.get_bind_name(bind))
			binds.append(in_world(skeleton, bone) * skin.get_bind_pose(bind))
		var points := []
		for surface in instance.mesh.get_surface_count():
			var arrays: Array = instance.mesh.surface_get_arrays(surface)
			var rest: PackedVector3Array = arrays[Mesh.ARRAY_VERTEX]
			var count: int = arrays[Mesh.ARRAY_BONES].size() / rest.size()
			for vertex in rest.size():
				var point := Vector3.ZERO
				for slot in range(vertex * count, (vertex + 1) * count):
					var moved: Vector3 = binds[arrays[Mesh.ARRAY_BONES][slot]] * rest[vertex]
					point += arrays[Mesh.ARRAY_WEIGHTS][slot] * moved
				points.append([point.x, point.y, point.z])
		meshes[instance.name] = points
	return meshes


func in_world(skeleton: Skeleton3D, bone: int) -> Transform3D:
	return skeleton.global_transform * skeleton.get_bone_global_pose(bone)


func rows(pose: Transform3D) -> Array:
	var columns := [pose.basis.x, pose.basis.y, pose.basis.z, pose.origin]
	return columns.map(func(column): return [column.x, column.y, column.z])


func nodes(body: Node3D, type: String) -> Array:
	return body.find_children("*", type, true, false)
