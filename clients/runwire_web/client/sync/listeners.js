// The listeners of followers and views, and how they are called.

/** @import { Event } from "../protocol/types.js" */

/**
 * A function that is called on each change: with a step's events, or with none if something else has changed.
 * @typedef {(events: readonly Event[]) => void} Listener
 */

/**
 * Call each listener with the events. What one listener throws is logged, and the others are still called.
 * @param {Iterable<Listener>} listeners They are copied first, since a listener may add or remove others.
 * @param {readonly Event[]} events
 */
export function notifyAll(listeners, events = []) {
  for (const listener of [...listeners]) {
    try {
      listener(events);
    } catch (error) {
      console.error("A runwire listener threw.", error);
    }
  }
}
