import numpy as np
import rigs

from keypose.core.model.kinematics import placed
from keypose.core.model.rest import rest_world
from keypose.scene.retargeting.characters import Character
from keypose.scene.retargeting.rigify import Rigify


def test_the_outline_has_the_outermost_vertices_of_each_bone_and_its_props():
    obj = rigs.armature(rigs.chain())
    mesh = rigs.skin(obj, each=200)
    rigs.prop(obj, "Tip")
    skeleton = Character(obj).skeleton()
    skin, bones = skeleton.skin, obj.data.bones
    vertices = np.array([vertex.co for vertex in mesh.data.vertices]).reshape(len(bones), -1, 3)
    for bone, cloud in zip(bones, vertices, strict=True):
        matrix = np.array(bone.matrix_local)
        places = skin.places[skin.joints == skeleton.names.index(bone.name)]
        points = places @ matrix[:3, :3].T + matrix[:3, 3]
        is_vertex = np.linalg.norm(points[:, None] - cloud, axis=2).min(1) < 1e-5
        assert (~is_vertex).any() == (bone.name == "Tip")
        assert is_vertex.sum() < 100
        assert np.allclose(np.ptp(points[is_vertex], axis=0), np.ptp(cloud, axis=0), atol=1e-5)


def test_a_rigify_foot_has_the_skin_of_its_deforming_bone():
    obj, heel = rigs.rigify(range(1, 3)), (0.1, 0.15, 0)
    shoe = rigs.cloud([heel])
    shoe.vertex_groups.new(name="DEF-foot.L").add([0], 1, "REPLACE")
    shoe.modifiers.new("Armature", "ARMATURE").object = obj
    skeleton = Rigify.find(obj).skeleton()
    skin = skeleton.skin
    assert [skeleton.names[joint] for joint in skin.joints] == ["ORG-foot.L"]
    place = skeleton.size * placed(rest_world(skeleton)[skin.joints], skin.places)
    assert np.allclose(place.ravel(), heel, atol=1e-4)
