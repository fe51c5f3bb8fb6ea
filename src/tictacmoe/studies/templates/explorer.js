"use strict";
(() => {
  const element = (id) => document.getElementById(id);
  const { boards, partNames, weights, lanes, symmetries } = JSON.parse(element("network").textContent);
  const CERTAIN = 32768;
  const STRONGEST = 5;
  const laneNumbers = [...Array(lanes).keys()];
  const whole = (value) => value.toLocaleString("en-US");
  const signed = new Intl.NumberFormat("en-US", {
    signDisplay: "exceptZero", minimumFractionDigits: 2, maximumFractionDigits: 2,
  }).format;
  const total = (paths) => paths.reduce((sum, path) => sum + path.value, 0);

  function make(tag, textContent, properties = {}) {
    return Object.assign(document.createElement(tag), { textContent }, properties);
  }

  function fill(id, header, rows) {
    const table = element(id);
    table.replaceChildren();
    table.insertRow().append(...header.map((text) => make("th", text)));
    for (const row of rows) {
      table.insertRow().append(...row.map((cell) => (cell instanceof Node ? cell : make("td", cell))));
    }
  }

  function weight(name) {
    const [code, exponent, address] = weights[name];
    const text = `${code}·2^${exponent} at $${address.toString(16).padStart(4, "0")}`;
    return { value: code * 2 ** exponent, text };
  }

  // One list of lane paths for each unit that ran.
  function pathsTo(board, square) {
    return board.routes.flatMap((expert, slot) =>
      board.expert_hidden[slot].map((activation, unit) =>
        laneNumbers.map((lane) => {
          const outgoing = weight(`expert_w2[${expert},${unit},${lane}]`);
          const head = weight(`output.weight[${square},${lane}]`);
          const gate = board.gates[slot];
          const value = activation * (gate / CERTAIN) * outgoing.value * head.value;
          return { unit: `E${expert}.h${unit}`, lane, activation, gate, outgoing, head, value };
        }),
      ),
    );
  }

  function showRoutes(board) {
    fill("routes", ["expert", "score", "route", "gate"], board.router_scores.map((score, expert) => {
      const slot = board.routes.indexOf(expert);
      const state = slot < 0 ? ["did not run", ""] : [`slot ${slot}`, whole(board.gates[slot])];
      return [`E${expert}`, whole(score), ...state];
    }));
  }

  function showPaths(units) {
    const paths = units.flat().sort((a, b) => b.value - a.value);
    const largest = Math.max(1, paths[0].value, -paths.at(-1).value);
    const shaded = ({ value }) => {
      const cell = make("td", signed(value));
      const colour = value > 0 ? "42 111 176" : "217 115 13";
      cell.style.background = `rgb(${colour} / ${(0.55 * Math.abs(value)) / largest})`;
      return cell;
    };
    fill("paths", ["unit", ...laneNumbers.map((lane) => `lane ${lane}`), "all lanes"],
      units.map((row) => [row[0].unit, ...row.map(shaded), signed(total(row))]));
    const sides = {
      support: paths.filter((path) => path.value > 0),
      rejection: paths.filter((path) => path.value < 0).reverse(),
    };
    for (const [id, side] of Object.entries(sides)) {
      const rows = side.slice(0, STRONGEST).map((path) => [
        `${path.unit} → lane ${path.lane}`, whole(path.activation), whole(path.gate),
        path.outgoing.text, path.head.text, signed(path.value),
      ]);
      fill(id, ["path", "activation", "gate", "expert_w2", "output.weight", "adds"], rows.length ? rows : [["none"]]);
    }
  }

  function showSquare(board, square) {
    const units = pathsTo(board, square);
    const logit = board.logits[square];
    const label = board.labels[square];
    const decision = label === "occupied" ? "masked by the wrapper" : logit >= 0 ? "accepted" : "rejected";
    element("square-title").textContent = `Square ${square} (${label}): ${decision}`;
    fill("parts", ["part", "adds"], [
      ["expert paths", signed(total(units.flat()))],
      ...partNames.map((name, part) => [name, signed(board.parts[square][part])]),
      ["logit", signed(logit)],
    ]);
    showPaths(units);
    press(element("board"), square);
  }

  function showBoard(board) {
    const mover = board.marks.replaceAll(".", "").length % 2 ? "O" : "X";
    element("board-title").textContent = `Board ${board.id} (${board.fold}), ${mover} to move`;
    element("board").replaceChildren(...[...board.marks].map((mark, square) =>
      make("button", `${mark === "." ? "·" : mark}\n${whole(board.logits[square])}`, {
        className: mark !== "." ? "occupied" : board.optimal.includes(square) ? "optimal" : "",
        ariaLabel: `square ${square}: ${board.labels[square]}, logit ${board.logits[square]}`,
        onclick: () => showSquare(board, square),
      }),
    ));
    showRoutes(board);
    showSquare(board, board.optimal[0]);
    press(element("gallery"), board.id);
  }

  function press(group, position) {
    group.querySelector('[aria-pressed="true"]')?.setAttribute("aria-pressed", "false");
    group.children[position].setAttribute("aria-pressed", "true");
  }

  // Nine marks in any orientation find their canonical board.
  function search(text) {
    const marks = text.toUpperCase().replace(/[012]/g, (digit) => ".XO"[digit]);
    if (marks.length !== 9) return (board) => !text || String(board.id) === text;
    const images = symmetries.map((order) => order.map((square) => marks[square]).join(""));
    return (board) => images.includes(board.marks);
  }

  function filter() {
    const [fold, boardClass] = [element("fold").value, element("class").value];
    const wanted = search(element("find").value.trim());
    const shown = new Set(boards.filter((board) =>
      (!fold || board.fold === fold) && (!boardClass || board.classes.includes(boardClass)) && wanted(board)));
    for (const board of boards) element("gallery").children[board.id].hidden = !shown.has(board);
    element("found").textContent = `${shown.size} of ${boards.length} canonical boards`;
    if (shown.size === 1) showBoard(...shown);
  }

  element("gallery").append(...boards.map((board) =>
    make("button", board.marks.match(/.../g).join("\n"), {
      title: `board ${board.id}`, onclick: () => showBoard(board),
    }),
  ));
  for (const [id, values] of Object.entries({
    fold: boards.map((board) => board.fold), class: boards.flatMap((board) => board.classes),
  })) {
    element(id).append(...[...new Set(values)].sort().map((value) => make("option", value)));
  }
  for (const id of ["fold", "class", "find"]) element(id).addEventListener("input", filter);
  filter();
  // A board with something at stake shows more than the empty one.
  showBoard(boards.find((board) => board.labels.includes("block")));
})();
