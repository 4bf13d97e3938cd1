// A piece's picture, with zoom by buttons, wheel, pinch and keys.

import { paced, request } from "./api.js";
import { button, element } from "./dom.js";

const MOST_ZOOM = 32;
const STEP = 1.6;
const FITTED_SIDE = 1600; // pixels that are asked for until someone zooms in
const PANS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

// Numbers start again when a station without a history does, and a job without rules gives none.
const identity = (piece) => (piece.piece === undefined ? piece : `${piece.piece} ${piece.inspected_at}`);

export class Viewer {
  #zoom = 1;
  #offset = [0, 0]; // of the picture's centre from the window's
  #pointers = new Map();
  #boxes = true;
  #piece = null;
  #loaded = null;
  #load = paced(() => this.#fetch(), 0);

  constructor(frame) {
    this.frame = frame;
    this.image = frame.querySelector("img");
    this.window = this.image.parentElement;
    this.image.draggable = false;
    this.caption = element("figcaption");
    this.toggle = button({ "aria-pressed": true }, () => this.#toggleBoxes(), "Boxes");
    frame.querySelector(".controls").append(
      this.toggle,
      button({ "aria-label": "Zoom in" }, () => this.#zoomBy(STEP), "+"),
      button({ "aria-label": "Zoom out" }, () => this.#zoomBy(1 / STEP), "−"),
      button({}, () => this.fit(), "Fit"),
    );
    frame.append(this.caption);
    frame.tabIndex = 0;
    this.window.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    frame.addEventListener("keydown", (event) => this.#key(event));
    this.window.addEventListener("pointerdown", (event) => this.#press(event));
    this.window.addEventListener("pointermove", (event) => this.#move(event));
    this.window.addEventListener("lostpointercapture", (event) => this.#pointers.delete(event.pointerId));
    new ResizeObserver(() => this.#place()).observe(this.window);
  }

  /** The zoom stays from piece to piece, for watching one spot. */
  show(piece) {
    if (this.#piece && identity(piece) === identity(this.#piece)) return;
    this.#piece = piece;
    this.#loaded = null;
    this.frame.classList.add("stale");
    this.#load();
  }

  clear(message = "") {
    this.#piece = null;
    this.#display(null, message);
  }

  fit() {
    this.#zoomBy(1 / this.#zoom);
  }

  async #fetch() {
    const piece = this.#piece;
    if (!piece) return;
    const query = { boxes: this.#boxes, side: this.#zoom > 1 ? null : FITTED_SIDE };
    if (this.#loaded?.boxes === query.boxes && (this.#loaded.side === null || query.side !== null)) return;
    let address = piece.picture; // an upload's own, for when the station has kept none
    let message = "There is no picture.";
    if (piece.piece !== undefined) {
      try {
        address = URL.createObjectURL(await request(`pieces/${piece.piece}/picture`, { query, as: "blob" }));
      } catch (error) {
        message = error.message;
      }
    }
    if (piece === this.#piece) {
      this.#loaded = query;
      this.#display(address, address ? "" : message);
    } else if (this.#piece && address) {
      // A line can be quicker than its pictures, and would otherwise never show one.
      this.#display(address, `An earlier piece: ${piece.image}`, true);
    } else URL.revokeObjectURL(address);
  }

  #display(address, message, behind = false) {
    URL.revokeObjectURL(this.image.src);
    if (address) this.image.src = address;
    else this.image.removeAttribute("src");
    this.image.hidden = !address;
    this.caption.textContent = message;
    this.frame.classList.toggle("behind", behind);
    this.frame.classList.toggle("filled", Boolean(address));
    this.frame.classList.remove("stale");
  }

  #toggleBoxes() {
    this.#boxes = !this.#boxes;
    this.toggle.setAttribute("aria-pressed", this.#boxes);
    this.#load();
  }

  /** The point under `x`, `y` of the page stays where it is; without them, the one in the middle. */
  #zoomBy(factor, x, y) {
    const { left, top, width, height } = this.window.getBoundingClientRect();
    const about = x === undefined ? [0, 0] : [x - left - width / 2, y - top - height / 2];
    const zoom = Math.min(Math.max(this.#zoom * factor, 1), MOST_ZOOM);
    this.#offset = about.map((point, axis) => point + ((this.#offset[axis] - point) * zoom) / this.#zoom);
    this.#zoom = zoom < 1.001 ? 1 : zoom;
    this.#place();
    this.#load();
  }

  #pan(across, down) {
    this.#offset = [this.#offset[0] + across, this.#offset[1] + down];
    this.#place();
  }

  #place() {
    const room = [this.window.clientWidth, this.window.clientHeight];
    const size = [this.image.naturalWidth || 1, this.image.naturalHeight || 1];
    const scale = this.#zoom * Math.min(room[0] / size[0], room[1] / size[1]);
    this.#offset = this.#offset.map((offset, axis) => {
      const slack = Math.max(0, (scale * size[axis] - room[axis]) / 2);
      return Math.min(Math.max(offset, -slack), slack);
    });
    this.image.style.transform = `translate(${this.#offset[0]}px, ${this.#offset[1]}px) scale(${this.#zoom})`;
    this.frame.classList.toggle("zoomed", this.#zoom > 1);
  }

  #wheel(event) {
    event.preventDefault();
    this.#zoomBy(STEP ** Math.max(-1, Math.min(-event.deltaY / 150, 1)), event.clientX, event.clientY);
  }

  #key(event) {
    const factor = { "+": STEP, "=": STEP, "-": 1 / STEP, 0: 1 / this.#zoom }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (factor) this.#zoomBy(factor);
    else if (event.key in PANS && this.#zoom > 1) this.#pan(...PANS[event.key].map((way) => 80 * way));
    else return;
    event.preventDefault();
  }

  #press(event) {
    this.window.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, event);
  }

  #move(event) {
    const before = this.#pointers.get(event.pointerId);
    if (!before) return;
    const other = [...this.#pointers.values()].find((pointer) => pointer !== before);
    this.#pointers.set(event.pointerId, event);
    if (!other) return this.#pan(event.clientX - before.clientX, event.clientY - before.clientY);
    const reach = (pointer) => Math.hypot(pointer.clientX - other.clientX, pointer.clientY - other.clientY) || 1;
    this.#zoomBy(reach(event) / reach(before), other.clientX, other.clientY);
  }
}
