// Preact hooks that draw a component again when a view, a polled value or the time changes.

/** @import { View } from "../../client/index.js" */
import { usePage } from "./page-context.js";
import { useEffect, useLayoutEffect, useMemo, useState } from "./preact.js";

const NOTICE_MS = 15_000;

/** Get a function that has the component drawn again, for data that is kept outside Preact's state. */
export function useRedraw() {
  const [, setState] = useState({});
  return () => setState({});
}

/**
 * Keep a view open while the component is mounted, and return it.
 * The component is drawn again at most once for each animation frame, however fast the view changes.
 * @template {View<any> | undefined} V
 * @param {() => V} watch Opens the view. It is called again when `dependencies` change.
 * @param {unknown[]} dependencies
 */
export function useThrottledView(watch, dependencies) {
  const view = useMemo(watch, dependencies);
  const redraw = useRedraw();
  useLayoutEffect(() => {
    let frameRequest = 0;
    view?.subscribe(() => {
      frameRequest ||= requestAnimationFrame(() => {
        frameRequest = 0;
        redraw();
      });
    });
    return () => {
      cancelAnimationFrame(frameRequest);
      view?.close();
    };
  }, [view]);
  return view;
}

/**
 * Call `query` repeatedly and return its latest result, for data that no view follows.
 * After a failure the last result stays, since a banner already says when the page is cut off.
 * @template T
 * @param {() => Promise<T>} query
 * @param {number} intervalMs
 * @param {unknown[]} dependencies
 */
export function usePolled(query, intervalMs, dependencies) {
  const [result, setResult] = useState(/** @type {T | undefined} */ (undefined));
  useEffect(() => {
    let polling = true;
    const poll = async () => {
      if (!polling) return;
      const fresh = await query().catch(() => undefined);
      if (polling && fresh !== undefined) setResult(fresh);
      setTimeout(poll, intervalMs);
    };
    poll();
    return () => {
      polling = false;
    };
  }, dependencies);
  return result;
}

/**
 * Return the broker's clock in whole Unix seconds, and draw the component again at each new second.
 * All the ages on the page therefore change at the same moment.
 */
export function useNowSeconds() {
  const [tick, setTick] = useState({});
  const now = usePage().client.now();
  const second = Math.floor(now);
  useEffect(() => {
    const timer = setTimeout(() => setTick({}), 1000 * (second + 1 - now));
    return () => clearTimeout(timer);
  }, [second, tick]);
  return second;
}

/**
 * Like `useState("")`, for the text of a notice that clears itself after 15 seconds.
 * @returns {[string, (text: string) => void]}
 */
export function useNotice() {
  const [text, setText] = useState("");
  useEffect(() => {
    const timer = setTimeout(() => setText(""), NOTICE_MS);
    return () => clearTimeout(timer);
  }, [text]);
  return [text, setText];
}
