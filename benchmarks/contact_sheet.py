"""Some frames of several armatures as one picture: a row for each, from the front and the side."""

import bpy
import numpy as np
from mathutils import Euler, Matrix
from playback import followers, go_to, measured_bones, root_bones

CELL = 230  # pixels
SPACING = 1.35  # in heights of a figure
VIEWS = (20, 110)  # degrees about the vertical
LEFT, RIGHT, MIDDLE, SKIN = (0.9, 0.3, 0.2), (0.2, 0.45, 0.9), (0.6, 0.6, 0.6), (0.85, 0.7, 0.5)
CORNERS = np.array([(x, y, z) for x in (-1, 1) for y in (0, 1) for z in (-1, 1)])
FACES = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]


def shapes(figure):
    """Vertices, faces and colours now: of its meshes, or else of a flat box for each bone."""
    obj, depsgraph = figure.obj, bpy.context.evaluated_depsgraph_get()
    meshes = [other for other in followers(obj) if other.type == "MESH" and other.visible_get()]
    for mesh in (mesh.evaluated_get(depsgraph) for mesh in meshes):
        points = np.array([mesh.matrix_world @ vertex.co for vertex in mesh.data.vertices])
        yield points, [face.vertices[:] for face in mesh.data.polygons], SKIN
    bones = set(measured_bones(obj)).difference(root_bones(obj))
    for bone in () if meshes else (obj.pose.bones[bone.name] for bone in bones):
        matrix = np.array(obj.matrix_world @ bone.matrix)
        length = bone.bone.length * np.linalg.norm(matrix[:3, 1])
        width = min(0.025 * figure.height, length / 4)
        axes = matrix[:3, :3] / np.linalg.norm(matrix[:3, :3], axis=0)
        box = CORNERS * (width, length, width / 2) @ axes.T + matrix[:3, 3]
        yield box, FACES, {"L": LEFT, "R": RIGHT}.get(figure.side_of(bone), MIDDLE)


def save(path, figures, frames):
    """The line under each row is the figure's floor."""
    scene, paint = bpy.data.scenes.new("Sheet"), _material()

    def add(points, faces, colour):
        obj = bpy.data.objects.new("Shape", bpy.data.meshes.new("Shape"))
        obj.data.from_pydata(points.tolist(), [], faces)
        obj.data.materials.append(paint)
        obj.color = (*colour, 1)
        scene.collection.objects.link(obj)

    rows = len(VIEWS) * len(figures)
    for column, frame in enumerate(frames):
        go_to(frame)
        for number, figure in enumerate(figures):
            origin = (*figure.hips_now()[:2], figure.floor)
            for points, faces, colour in list(shapes(figure)):
                for view, degrees in enumerate(VIEWS):
                    turn = np.array(Matrix.Rotation(np.radians(degrees), 3, "Z"))
                    cell = SPACING * np.array([column, 0, -view * len(figures) - number])
                    add((points - origin) / figure.height @ turn.T + cell, faces, colour)
    for row in range(rows):
        add(CORNERS * (100, 1, 0.003) + (0, -4, -SPACING * row), FACES, (0, 0, 0))

    camera = scene.camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    scene.collection.objects.link(camera)
    camera.data.type, camera.data.ortho_scale = "ORTHO", SPACING * max(len(frames), rows)
    camera.location = SPACING * (len(frames) - 1) / 2, -10, SPACING * (0.88 - rows / 2)
    camera.rotation_euler = Euler((np.pi / 2, 0, 0))
    scene.world = bpy.data.worlds.new("Sheet")
    scene.view_settings.view_transform = "Standard"
    scene.render.engine, scene.render.filepath = "CYCLES", str(path)
    scene.render.resolution_x, scene.render.resolution_y = CELL * len(frames), CELL * rows
    scene.render.film_transparent = True
    scene.cycles.samples, scene.cycles.max_bounces, scene.cycles.use_denoising = 2, 0, False
    bpy.ops.render.render(write_still=True, scene=scene.name)
    _on_white(path)


def _material():
    """The object's colour, darker where the surface turns away. It needs no lamp."""
    material = bpy.data.materials.new("Sheet")
    if not material.node_tree:
        material.use_nodes = True
    nodes, links = material.node_tree.nodes, material.node_tree.links
    kinds = ("ObjectInfo", "LayerWeight", "Invert", "Emission")
    info, weight, invert, emission = (nodes.new(f"ShaderNode{kind}") for kind in kinds)
    links.new(weight.outputs["Facing"], invert.inputs["Color"])
    links.new(invert.outputs[0], emission.inputs["Strength"])
    links.new(info.outputs["Color"], emission.inputs["Color"])
    links.new(emission.outputs[0], nodes["Material Output"].inputs["Surface"])
    material.cycles.emission_sampling = "NONE"
    return material


def _on_white(path):
    image = bpy.data.images.load(str(path))
    pixels = np.empty((len(image.pixels) // 4, 4), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    pixels = pixels * pixels[:, 3:] + 1 - pixels[:, 3:]
    pixels[:, 3] = 1
    image.pixels.foreach_set(pixels.ravel())
    image.save()
