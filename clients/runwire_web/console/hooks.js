/** @import { Client, View } from "../client/index.js" */
import { createContext, useContext, useEffect, useLayoutEffect, useMemo, useState } from "./preact.js";

/**
 * What every part of the page shares.
 * @typedef {object} Session
 * @property {Client} client
 * @property {(work: Promise<unknown>) => Promise<boolean>} attempt For what a person does: clears the last failure,
 *   shows its own, and says if all went well.
 * @property {(error: Error) => void} report Shows a failure of what the page does by itself.
 * @property {(runId: string) => void} show Goes to the run's tab, or opens one.
 */
export const SessionContext = createContext(/** @type {Session} */ ({}));
export const useSession = () => useContext(SessionContext);

/**
 * Keep a view open, and draw again at most once a frame however fast it changes.
 * @template {View<any> | undefined} V
 * @param {() => V} watch
 * @param {unknown[]} inputs
 */
export function useView(watch, inputs) {
  const view = useMemo(watch, inputs);
  const [, redraw] = useState({});
  useLayoutEffect(() => {
    let frame = 0;
    view?.subscribe(() => {
      frame ||= requestAnimationFrame(() => {
        frame = 0;
        redraw({});
      });
    });
    return () => {
      cancelAnimationFrame(frame);
      view?.close();
    };
  }, [view]);
  return view;
}

/**
 * The latest answer to a question that no view follows. A failure keeps the last one: the banner says why.
 * @template T
 * @param {() => Promise<T>} ask
 * @param {number} everyMs
 * @param {unknown[]} inputs
 */
export function usePolled(ask, everyMs, inputs) {
  const [answer, setAnswer] = useState(/** @type {T | undefined} */ (undefined));
  useEffect(() => {
    let wanted = true;
    const poll = async () => {
      if (!wanted) return;
      const fresh = await ask().catch(() => undefined);
      if (wanted && fresh !== undefined) setAnswer(fresh);
      setTimeout(poll, everyMs);
    };
    poll();
    return () => void (wanted = false);
  }, inputs);
  return answer;
}

/** The broker's clock in whole seconds, so that all ages turn together. The component is drawn again at each. */
export function useNow() {
  const [tick, redraw] = useState({});
  const now = useSession().client.now();
  const second = Math.floor(now);
  useEffect(() => {
    const timer = setTimeout(() => redraw({}), 1000 * (second + 1 - now));
    return () => clearTimeout(timer);
  }, [second, tick]);
  return second;
}
