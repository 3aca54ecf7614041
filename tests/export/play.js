// Validate a .glb with Khronos's validator and play it in three.js.
// Reads {path, animation, armature, bones, seconds, everyVertex} from stdin and writes what it found to stdout.
import { readFileSync } from "node:fs";
import validator from "gltf-validator";
import { AnimationMixer, LoopOnce, Vector3 } from "three";
import { MeshoptDecoder } from "three/addons/libs/meshopt_decoder.module.js";
import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";

const job = JSON.parse(readFileSync(0, "utf8"));
const bytes = new Uint8Array(readFileSync(job.path));
const { issues } = await validator.validateBytes(bytes, { maxIssues: 0 });

// Node cannot decode images.
const noTextures = () => ({ name: "no_textures", loadTexture: async () => null });
const loader = new GLTFLoader().register(noTextures).setMeshoptDecoder(MeshoptDecoder);
const gltf = await loader.parseAsync(bytes.buffer, "");
const { nodes, skins = [] } = gltf.parser.json;
const objects = await gltf.parser.getDependencies("node");
// Optimisers drop a skin that no mesh uses.
const joints = skins.find((skin) => skin.name === job.armature)?.joints ?? [...nodes.keys()];
const bones = job.bones.map((name) => objects[joints.find((joint) => nodes[joint].name === name)]);

const mixer = new AnimationMixer(gltf.scene);
const clip = gltf.animations.find(({ name }) => name === (job.animation ?? name));
const action = mixer.clipAction(clip).setLoop(LoopOnce);
action.clampWhenFinished = true;
const [matrices, vertices] = [[], {}];
for (const time of job.seconds) {
  action.reset().play();
  mixer.setTime(time);
  gltf.scene.updateMatrixWorld(true);
  matrices.push(bones.map((bone) => [...bone.matrixWorld.elements]));
  if (!job.everyVertex && matrices.length < job.seconds.length) continue;
  objects.forEach((mesh, index) => {
    if (!mesh.isMesh) return;
    const place = (_, i) => mesh.localToWorld(mesh.getVertexPosition(i, new Vector3())).toArray();
    (vertices[nodes[index].name] ??= []).push(Array.from({ length: mesh.geometry.attributes.position.count }, place));
  });
}

// The validator lets a key's quaternion be nearly 1 % off its unit length.
const lengths = clip.tracks
  .filter((track) => track.name.endsWith(".quaternion") && track.values.length === 12 * track.times.length)
  .flatMap(({ times, values }) => Array.from(times, (_, k) => Math.hypot(...values.slice(12 * k + 4, 12 * k + 8))));

process.stdout.write(JSON.stringify({ issues: issues.messages, matrices, vertices, lengths }));
