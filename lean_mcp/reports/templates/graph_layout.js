// Lays out a graph in layers, in pixels. A box has a `width`, a `height` and the boxes that it
// `uses`. An edge to a later box closes a cycle, and does not decide the layers.

const MARGIN = 12;
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

/** Drops each edge that a longer path implies. */
function dropImplied(boxes) {
  const reach = new Map();
  for (const box of boxes) {
    const indirect = new Set(box.uses.flatMap((used) => [...(reach.get(used) ?? [])]));
    box.uses = box.uses.filter((used) => !indirect.has(used));
    reach.set(box, new Set([...indirect, ...box.uses.filter((used) => reach.has(used))]));
  }
}

/** Each box comes just before its first user. A long edge gets a bend in each layer it crosses. */
function layersOf(boxes) {
  boxes.forEach((box, order) => Object.assign(box, { order, before: [], after: [], bends: [] }));
  const earlier = (box) => box.uses.filter((used) => used.order < box.order);
  for (const box of boxes) box.layer = Math.max(-1, ...earlier(box).map((used) => used.layer)) + 1;
  for (const box of boxes.toReversed()) {
    box.layer = box.latest ?? box.layer;
    for (const used of earlier(box)) used.latest = Math.min(used.latest ?? Infinity, box.layer - 1);
  }
  const layers = [];
  const edges = [];
  for (const box of boxes) (layers[box.layer] ??= []).push(box);
  for (const box of boxes) {
    for (const used of box.uses) {
      const route = [used];
      for (let layer = used.layer + 1; layer < box.layer; layer++) {
        if (!used.bends[layer]) {
          used.bends[layer] = { layer, width: 0, height: 0, before: [], after: [] };
          layers[layer].push(used.bends[layer]);
        }
        route.push(used.bends[layer]);
      }
      route.push(box);
      route.slice(1).forEach((stop, i) => {
        stop.before.push(route[i]);
        route[i].after.push(stop);
      });
      edges.push(route);
    }
  }
  return { layers, edges };
}

/** Moves a layer's boxes as near to their neighbours as they can be without overlapping. */
function align(layer, side, size) {
  for (const box of layer) {
    box.wanted = box[side].length ? sum(box[side].map((b) => b.across)) / box[side].length : box.across;
  }
  layer.sort((a, b) => a.wanted - b.wanted);
  const runs = [];
  for (const box of layer) {
    let run = { boxes: [box], size: size(box), start: box.wanted - size(box) / 2 };
    while (runs.length && runs.at(-1).start + runs.at(-1).size > run.start) {
      const last = runs.pop();
      const [m, n] = [last.boxes.length, run.boxes.length];
      const start = (last.start * m + (run.start - last.size) * n) / (m + n);
      run = { boxes: [...last.boxes, ...run.boxes], size: last.size + run.size, start };
    }
    runs.push(run);
  }
  for (let { boxes, start } of runs) {
    for (const box of boxes) {
      box.across = start + size(box) / 2;
      start += size(box);
    }
  }
}

/** Gives each box its `x` and `y`. The layers are rows or columns, whichever fit the `room`. */
function layOut(boxes, room) {
  const used = new Set(boxes.flatMap((box) => box.uses));
  const joined = (box) => box.uses.length || used.has(box);
  const { layers, edges } = layersOf(boxes.filter(joined));
  const thickness = (layer, key) => Math.max(...layer.map((box) => box[key]));
  const asRows = Math.max(0, ...layers.map((layer) => sum(layer.map((box) => box.width + 14))));
  const asColumns = sum(layers.map((layer) => thickness(layer, "width") + 60)) - 60;
  const rows = asColumns + 2 * MARGIN > room && asRows < asColumns;
  const [along, across, step, gap] = rows ? ["height", "width", 30, 14] : ["width", "height", 60, 7];
  const size = (box) => box[across] + gap;

  const stops = layers.flat();
  for (const stop of stops) stop.across = 0;
  for (let pass = 0; pass < 3; pass++) {
    for (const layer of layers.toReversed()) align(layer, "after", size);
    for (const layer of layers) align(layer, "before", size);
  }
  const least = Math.min(...stops.map((stop) => stop.across - stop[across] / 2));
  let at = MARGIN;
  for (const layer of layers) {
    const thick = thickness(layer, along);
    for (const stop of layer) {
      stop.across += MARGIN - least;
      [stop.enter, stop.leave] = [at, at + thick];
      const corner = stop.across - stop[across] / 2;
      [stop.x, stop.y] = rows ? [corner, at] : [at, corner];
    }
    at += thick + step;
  }

  const point = (a, b) => (rows ? [b, a] : [a, b]).map(Math.round).join(" ");
  const curves = edges.map((route) => {
    let path = `M${point(route[0].enter + route[0][along], route[0].across)}`;
    route.slice(1).forEach((to, i) => {
      const from = route[i];
      path += `L${point(from.leave, from.across)}C${point(from.leave + step / 2, from.across)} `;
      path += `${point(to.enter - step / 2, to.across)} ${point(to.enter, to.across)}`;
    });
    return { from: route[0], to: route.at(-1), path, back: route[0].layer >= route.at(-1).layer };
  });

  // Boxes with no edge go in rows under the others.
  const extent = (some, start, key) => Math.max(0, ...some.map((box) => box[start] + box[key])) + MARGIN;
  let [x, y] = [MARGIN, extent(stops, "y", "height") + (stops.length ? MARGIN : 0)];
  for (const box of boxes.filter((box) => !joined(box))) {
    if (x > MARGIN && x + box.width + MARGIN > room) [x, y] = [MARGIN, y + box.height + 8];
    [box.x, box.y] = [x, y];
    x += box.width + 8;
  }
  const all = [...stops, ...boxes];
  return { width: extent(all, "x", "width"), height: extent(all, "y", "height"), curves };
}
