// A graph laid out by D3's force simulation, which can be dragged, zoomed and walked with Tab.

/**
 * @typedef {d3.layout.force.Node & {type: string, id: string, label: string}} DrawnNode
 * @typedef {{source: DrawnNode, target: DrawnNode, label: string, bend: number}} DrawnLink
 */

// More than this is unreadable, and slow to lay out.
export const MOST_NODES = 500;
const MOST_LINKS = 4 * MOST_NODES;
const MOST_LABELLED_LINKS = 80;
const [WIDTH, HEIGHT, RADIUS] = [900, 520, 11];

export const colourOf = d3.scale.category10();

/** @param {{x?: number, y?: number}} node */
const placeOf = ({ x = 0, y = 0 }) => ({ x, y });

/** A link's path, and the place for its label. @param {DrawnLink} link */
function geometry({ source, target, bend }) {
  const [from, to] = [placeOf(source), placeOf(target)];
  if (source === target) {
    const size = 50 + 24 * bend;
    const path = `M${from.x},${from.y} c${-size},${-size} ${size},${-size} 0,0`;
    return { path, x: from.x, y: from.y - 0.75 * size - 4 };
  }
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const sideways = (10 + 32 * bend) / (Math.hypot(dx, dy) || 1);
  const [midX, midY] = [from.x + dx / 2, from.y + dy / 2];
  const path = `M${from.x},${from.y} Q${midX - dy * sideways},${midY + dx * sideways} ${to.x},${to.y}`;
  return { path, x: midX - (dy * sideways) / 2, y: midY + (dx * sideways) / 2 };
}

export class Drawing {
  /** @param {string} title @param {number} linkLength @param {(node: DrawnNode) => unknown} choose */
  constructor(title, linkLength, choose) {
    this.choose = choose;
    /** @type {Map<string, DrawnNode>} */
    this.nodes = new Map();
    /** @type {Map<string, DrawnLink>} */
    this.links = new Map();
    this.element = document.createElementNS("http://www.w3.org/2000/svg", "svg");

    const svg = d3.select(this.element);
    svg.attr({
      class: "drawing",
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      role: "group",
      "aria-label": title,
    });
    svg
      .append("marker")
      .attr({ id: "arrow", viewBox: "0 -4 8 8", refX: 8 + RADIUS, orient: "auto" })
      .attr({ markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse" })
      .append("path")
      .attr("d", "M0,-4 8,0 0,4");
    this.canvas = svg.append("g");
    this.linkLayer = this.canvas.append("g");
    this.nodeLayer = this.canvas.append("g");
    this.zoom = d3.behavior.zoom().on("zoom", () => this.applyZoom());
    svg.call(this.zoom).on("dblclick.zoom", () => {});

    this.force = d3.layout
      .force()
      .size([WIDTH, HEIGHT])
      .linkDistance(linkLength)
      .charge(-16 * linkLength);
    this.force.on("tick", () => this.move());
    this.force
      .drag()
      .on("dragstart", () => /** @type {d3.BaseEvent} */ (d3.event).sourceEvent?.stopPropagation());
  }

  /**
   * Returns the node with that type and id, or nothing if it is new and the drawing is full.
   * @param {DrawnNode} node
   * @param {DrawnNode} [beside]
   */
  addNode(node, beside) {
    const key = JSON.stringify([node.type, node.id]);
    if (!this.nodes.has(key) && this.nodes.size < MOST_NODES) {
      // On a spiral, so that one result always gives one picture.
      const { x, y } = placeOf(beside ?? { x: WIDTH / 2, y: HEIGHT / 2 });
      const [angle, distance] = [2.4 * this.nodes.size, 20 * Math.sqrt(1 + this.nodes.size)];
      this.nodes.set(key, {
        ...node,
        x: x + distance * Math.cos(angle),
        y: y + distance * Math.sin(angle),
      });
    }
    return this.nodes.get(key);
  }

  /** @param {DrawnNode | undefined} source @param {DrawnNode | undefined} target @param {string} label */
  addLink(source, target, label) {
    if (!source || !target || this.links.size >= MOST_LINKS) return;
    const key = JSON.stringify([label, source.type, source.id, target.type, target.id]);
    if (this.links.has(key)) return;
    const parallel = [...this.links.values()].filter(
      (link) => link.source === source && link.target === target,
    );
    this.links.set(key, { source, target, label, bend: parallel.length });
  }

  /** Shows what has been added. */
  draw() {
    const [nodes, links] = [[...this.nodes.values()], [...this.links.values()]];
    const link = this.linkLayer.selectAll("g").data(links).enter().append("g");
    link.append("path").attr({ class: "link", "marker-end": "url(#arrow)" });
    link
      .append("text")
      .attr("class", "link-label")
      .text(({ label }) => label);
    const areAlike = links.length > 3 && links.every(({ label }) => label === links[0].label);
    const isCluttered = areAlike || links.length > MOST_LABELLED_LINKS;
    this.linkLayer.selectAll("text").attr("visibility", isCluttered ? "hidden" : "visible");

    const node = this.nodeLayer.selectAll("g").data(nodes).enter().append("g");
    node
      .attr({ class: "node", tabindex: 0, role: "button" })
      .attr("aria-label", ({ label }) => label);
    node
      .append("circle")
      .attr("r", RADIUS)
      .attr("fill", ({ type }) => colourOf(type));
    node
      .append("text")
      .attr("y", RADIUS + 14)
      .text(({ label }) => (label.length > 28 ? `${label.slice(0, 27)}…` : label));
    node.call(this.force.drag);
    node.on(
      "click",
      (chosen) => /** @type {Event} */ (d3.event).defaultPrevented || this.select(chosen),
    );
    node.on("keydown", (chosen) => {
      const event = /** @type {KeyboardEvent} */ (d3.event);
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      this.select(chosen);
    });

    // Settled before it is shown: nobody has to aim at a moving node.
    this.force
      .on("tick", () => {})
      .nodes(nodes)
      .links(links)
      .start();
    for (let step = 0; step < 200; step++) /** @type {any} */ (this.force).tick();
    this.force.stop().on("tick", () => this.move());
    this.move();
    this.fit(nodes.map(placeOf));
  }

  /** @param {DrawnNode} chosen */
  select(chosen) {
    this.nodeLayer.selectAll("g").classed("chosen", (node) => node === chosen);
    this.choose(chosen);
  }

  move() {
    this.nodeLayer.selectAll("g").attr("transform", (node) => `translate(${node.x},${node.y})`);
    this.linkLayer.selectAll("path").attr("d", (link) => geometry(link).path);
    this.linkLayer.selectAll("text").attr("transform", (link) => {
      const { x, y } = geometry(link);
      return `translate(${x},${y})`;
    });
  }

  /** @param {{x: number, y: number}[]} places */
  fit(places) {
    if (places.length === 0) return;
    const [left, right] = d3.extent(places, ({ x }) => x);
    const [top, bottom] = d3.extent(places, ({ y }) => y);
    const scale = Math.min(1.5, WIDTH / (right - left + 160), HEIGHT / (bottom - top + 130));
    this.zoom
      .scale(scale)
      .translate([(WIDTH - scale * (left + right)) / 2, (HEIGHT - scale * (top + bottom)) / 2]);
    this.applyZoom();
  }

  applyZoom() {
    this.canvas.attr(
      "transform",
      `translate(${this.zoom.translate()}) scale(${this.zoom.scale()})`,
    );
  }
}
