// The entry point `runwire/react`: hooks that render a component whenever a view changes.

/** @import { Client, RunState, Tools, View } from "./index.js" */
import { useEffect, useMemo, useSyncExternalStore } from "react";

/**
 * What the hooks return: the values that a view's fields had at one moment.
 * @template S
 * @typedef {Pick<View<S>, "state" | "live" | "error" | "sending" | "stats">} Viewed
 */

/**
 * The options of the hooks.
 * @typedef {object} HookOptions
 * @property {Tools} [tools] The tools that this screen runs, as for a view's `setTools`. They may be new objects on
 *   each render: a call runs the latest.
 */

/** @type {Viewed<never>} */
const NO_VIEW = { state: undefined, live: false, error: null, sending: [], stats: { gaps: 0, resyncs: 0 } };
const FIELDS = /** @type {(keyof typeof NO_VIEW)[]} */ (Object.keys(NO_VIEW));

/**
 * Keep a view open while the component is mounted, and render on its changes.
 * When `dependencies` change, the very next render has nothing of the former view.
 * @template S
 * @param {() => View<S> | null | undefined} watch Opens the view, such as `() => tab.watch()`.
 * @param {readonly unknown[]} dependencies
 * @param {HookOptions} [options]
 * @returns {Viewed<S>}
 */
export function useView(watch, dependencies, { tools } = {}) {
  const { subscribe, read, setTools } = useMemo(() => createViewStore(watch), dependencies);
  useEffect(() => setTools(tools), [setTools, tools]);
  return useSyncExternalStore(subscribe, read, () => NO_VIEW);
}

/**
 * Follow the run with this id while the component is mounted. While `id` is missing, nothing is followed.
 * @param {Client} client
 * @param {string | number | null | undefined} id
 * @param {HookOptions} [options]
 * @returns {Viewed<RunState>}
 */
export function useRun(client, id, options) {
  return useView(() => (id == null ? null : client.run(id).watch()), [client, id], options);
}

/**
 * Wrap a view as a store for `useSyncExternalStore`.
 * The view is opened only in `subscribe`, because React may throw a render away and never clean up after it.
 * @template S
 * @param {() => View<S> | null | undefined} watch
 */
function createViewStore(watch) {
  /** @type {Viewed<S>} */
  let viewed = NO_VIEW;
  /** @type {View<S> | null | undefined} */
  let latestView;
  /** @type {Tools} */
  let latestTools = {};
  return {
    read: () => viewed,
    setTools(/** @type {Tools} */ tools = {}) {
      latestTools = tools;
      latestView?.setTools(tools);
    },
    subscribe(/** @type {() => void} */ render) {
      const view = watch();
      if (!view) return () => {};
      latestView = view;
      view.setTools(latestTools);
      const update = () => {
        if (FIELDS.every((field) => view[field] === viewed[field])) return;
        const { state, live, error, sending, stats } = view;
        viewed = { state, live, error, sending, stats };
        render();
      };
      const unsubscribe = view.subscribe(update);
      update();
      return () => {
        unsubscribe();
        view.close();
      };
    },
  };
}
