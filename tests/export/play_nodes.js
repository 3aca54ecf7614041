// Play a .glb's first animation in three.js. Reads {path, seconds} from stdin, and writes each
// node's place in the world and its morph weights at those times to stdout.
import { readFileSync } from "node:fs";
import { AnimationMixer, LoopOnce } from "three";
import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";

const job = JSON.parse(readFileSync(0, "utf8"));
const gltf = await new GLTFLoader().parseAsync(new Uint8Array(readFileSync(job.path)).buffer, "");
const nodes = await gltf.parser.getDependencies("node");
const mixer = new AnimationMixer(gltf.scene);
const action = mixer.clipAction(gltf.animations[0]).setLoop(LoopOnce);
action.clampWhenFinished = true;
const poses = job.seconds.map((time) => {
  action.reset().play();
  mixer.setTime(time);
  // On the last key, three.js leaves a quantised rotation off its unit length.
  nodes.forEach((node) => node.quaternion.normalize());
  gltf.scene.updateMatrixWorld(true);
  return nodes.map((node) => [[...node.matrixWorld.elements], [...(node.morphTargetInfluences ?? [])]]);
});
process.stdout.write(JSON.stringify(poses));
