// A jointed figure, 1.8 m tall, who stands at the origin and faces -z.
/** @import { Vec3 } from 'tickring' */
import * as THREE from 'three';
import { block, glowing, group, matte, solid } from './scenery.js';

const STRIDE = 2.6; // radians of the legs' cycle in a metre

/**
 * Two segments that hang from a joint. Turning about x swings either one forwards.
 * @param {THREE.Material[]} materials Of the upper segment, the lower, and the end.
 * @param {number} radius
 * @param {number} length Of each segment.
 * @param {number[]} joint
 */
function limb([top, bottom, tip], radius, length, [x, y]) {
  /** @type {(material: THREE.Material, r: number) => THREE.Mesh} */
  const segment = (material, r) =>
    solid(material, new THREE.CapsuleGeometry(r, length - r, 2, 7), [0, -length / 2, 0]);
  const end = group(solid(tip, new THREE.IcosahedronGeometry(radius * 1.15, 1)));
  const lower = group(segment(bottom, radius * 0.92), end);
  const upper = group(segment(top, radius), lower);
  end.position.y = lower.position.y = -length;
  upper.position.set(x, y, 0);
  return { upper, lower, end };
}

export class Figure {
  #phase = 0;
  #pace = 0;
  /** @type {THREE.Vector3 | undefined} */
  #last;

  /** @param {string} colour */
  constructor(colour) {
    const [armour, suit, plate] = [matte(colour), matte('#414b66'), matte('#e9edf5')];
    armour.emissive.set(colour).multiplyScalar(0.25);
    this.legs = [-0.12, 0.12].map((x) => limb([suit, armour, suit], 0.095, 0.41, [x, 0.93]));
    this.arms = [-0.28, 0.28].map((x) => limb([armour, suit, plate], 0.075, 0.28, [x, 0.48]));
    this.head = group(
      solid(plate, new THREE.IcosahedronGeometry(0.165, 1), [0, 0.14, 0]),
      block(suit, [0.25, 0.12, 0.14], [0, 0.14, -0.1]),
      block(glowing(colour), [0.21, 0.05, 0.02], [0, 0.15, -0.17]),
    );
    this.head.position.y = 0.58;
    this.torso = group(
      block(suit, [0.32, 0.24, 0.21], [0, 0.06, 0]),
      solid(armour, new THREE.CylinderGeometry(0.27, 0.18, 0.42, 6).scale(1, 1, 0.7), [0, 0.36, 0]),
      block(plate, [0.2, 0.13, 0.05], [0, 0.42, -0.16]),
      block(suit, [0.28, 0.3, 0.12], [0, 0.38, 0.19]),
      this.head,
      ...this.arms.map(({ upper }) => upper),
    );
    this.torso.position.y = 0.92;
    this.body = group(this.torso, ...this.legs.map(({ upper }) => upper));
    this.root = group(this.body);
  }

  /**
   * Goes to a place, with the legs keeping up. Returns their swing, from -1 to 1.
   * @param {Vec3} position
   * @param {number} yaw
   * @param {number} dt
   */
  walk(position, yaw, dt) {
    const last = (this.#last ??= new THREE.Vector3().copy(position));
    const moved = Math.hypot(position.x - last.x, position.z - last.z);
    last.copy(position);
    this.#phase += moved * STRIDE * 0.7;
    this.#pace = THREE.MathUtils.damp(this.#pace, Math.min(moved / (4 * dt || 1), 1), 12, dt);
    this.legs.forEach(({ upper, lower }, side) => {
      const phase = this.#phase + side * Math.PI;
      upper.rotation.x = (0.25 + 0.75 * Math.sin(phase)) * this.#pace;
      lower.rotation.x = (-0.7 - 0.6 * Math.cos(phase)) * this.#pace;
    });
    this.root.position.copy(position);
    this.body.rotation.y = yaw;
    return Math.sin(this.#phase) * this.#pace;
  }

  /**
   * @param {number} side 0 for the left arm, 1 for the right.
   * @param {number} shoulder Radians forwards from hanging down.
   * @param {number} elbow
   * @param {number} [inwards]
   */
  reach(side, shoulder, elbow, inwards = 0) {
    this.arms[side].upper.rotation.set(shoulder, 0, side ? -inwards : inwards);
    this.arms[side].lower.rotation.x = elbow;
  }
}
