// Defines where a view gets its state from, and has the simple case: a view of one fixed topic.

/** @import { Follower } from "./follower.js" */
/** @import { Listener } from "./listeners.js" */
/** @import { SendTarget, Session } from "./session.js" */
import { runTopic } from "../protocol/topics.js";

/**
 * What supplies a view with its state: one topic, or whichever run a tab is bound to.
 * @typedef {object} StateSource
 * @property {any} state
 * @property {Follower[]} followers The followers that the state depends on. The view reports the last one's stats.
 * @property {boolean} resolved False while the source is finding out which run to show.
 * @property {(send: SendTarget) => boolean} showsSend Says whether a send belongs in this view's `sending`.
 * @property {() => void} close
 */

/**
 * Start following one topic, as the source of a view's state.
 * @param {Session} session
 * @param {string} topic
 * @param {Listener} listener
 * @returns {StateSource}
 */
export function openTopicSource(session, topic, listener) {
  const follower = session.follow(topic, listener);
  return {
    get state() {
      return follower.state;
    },
    followers: [follower],
    resolved: true,
    showsSend: ({ runId }) => runId !== undefined && topic === runTopic(runId),
    close: () => session.unfollow(follower, listener),
  };
}
