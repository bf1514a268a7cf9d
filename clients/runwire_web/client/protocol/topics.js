// The names of topics. A topic is what a view can follow: one run, one workspace, or the status feed.

const RUN_PREFIX = "run/";

export const FEED_TOPIC = "feed";

/** @param {string} id */
export function runTopic(id) {
  return RUN_PREFIX + id;
}

/** @param {string} name */
export function workspaceTopic(name) {
  return `workspace/${name}`;
}

/**
 * Whether a command to one topic can change the state of another.
 * A run changes only by commands to runs of its own tree. The feed and a workspace may change by any command.
 * @param {string} commandedTopic
 * @param {string} followedTopic
 */
export function mayChange(commandedTopic, followedTopic) {
  return !followedTopic.startsWith(RUN_PREFIX) || rootOf(commandedTopic) === rootOf(followedTopic);
}

/**
 * The topic of the root run of a run's tree.
 * @param {string} topic
 */
function rootOf(topic) {
  return topic.split("~")[0];
}
