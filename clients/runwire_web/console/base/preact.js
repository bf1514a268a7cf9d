// Exports Preact, its hooks and the `html` template tag to the console's modules.
//
// index.html loads Preact as two classic scripts. Its own modules would need an import map, which the page's
// content security policy forbids.

import htm from "../vendor/htm/htm.js";

const globals = /** @type {{preact: typeof import("preact"), preactHooks: typeof import("preact/hooks")}} */ (
  /** @type {unknown} */ (globalThis)
);

export const { Component, createContext, h, render } = globals.preact;
export const { useContext, useEffect, useLayoutEffect, useMemo, useRef, useState } = globals.preactHooks;
export const html = htm.bind(h);
