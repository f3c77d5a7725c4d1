"use strict";
// Text from personas and models is only ever set as text, never as markup.

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const count = (number) => number.toLocaleString("en");
const quiet = (text) => element("p", { className: "quiet" }, text);

