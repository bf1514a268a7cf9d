/** @import { Client, RunState, View } from "./types.js" */
import { useMemo, useSyncExternalStore } from "react";

/**
 * @template S
 * @typedef {Pick<View<S>, "state" | "live" | "error" | "sending" | "stats">} Viewed
 */

/** @type {Viewed<never>} */
const NOTHING = { state: undefined, live: false, error: null, sending: [], stats: { gaps: 0, resyncs: 0 } };
const FIELDS = /** @type {(keyof typeof NOTHING)[]} */ (Object.keys(NOTHING));

/**
 * Keep a view open while the component is mounted, and render on its changes.
 * When `dependencies` change, the very next render has nothing of the former view.
 * @template S
 * @param {() => View<S> | null | undefined} watch Such as `() => tab.watch()`.
 * @param {readonly unknown[]} dependencies
 * @returns {Viewed<S>}
 */
export function useView(watch, dependencies) {
  const { subscribe, read } = useMemo(() => store(watch), dependencies);
  return useSyncExternalStore(subscribe, read, () => NOTHING);
}

/**
 * Follow a run, or nothing while there is no `id`.
 * @param {Client} client
 * @param {string | number | null | undefined} id
 * @returns {Viewed<RunState>}
 */
export function useRun(client, id) {
  return useView(() => (id == null ? null : client.run(id).watch()), [client, id]);
}

/**
 * The view is opened by `subscribe`, because React may throw a render away and never clean up after it.
 * @template S
 * @param {() => View<S> | null | undefined} watch
 */
function store(watch) {
  /** @type {Viewed<S>} */
  let viewed = NOTHING;
  return {
    read: () => viewed,
    subscribe(/** @type {() => void} */ render) {
      const view = watch();
      if (!view) return () => {};
      const update = () => {
        if (FIELDS.every((field) => view[field] === viewed[field])) return;
        viewed = {
          state: view.state,
          live: view.live,
          error: view.error,
          sending: view.sending,
          stats: view.stats,
        };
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
