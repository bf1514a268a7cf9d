// Makes sure that a click answers only a question that the person has seen.
//
// Cards appear, vanish and move by themselves, so a click can land on a button that was not there when it was aimed.
// The cards are *steady* once they have stayed the same, and in their places, for a moment. Until then their buttons
// ignore clicks.

/** @import { Question } from "../../client/index.js" */
import { html, useEffect, useMemo, useState } from "../base/preact.js";

/** A click that comes sooner than this after the cards have changed was aimed at what was there before. */
const STEADY_MS = 900;

/**
 * Return whether the questions' cards have stayed the same, and in their places, for long enough to have been seen.
 * @param {readonly Question[]} questions
 * @param {readonly string[]} allowedTools The tools that are listed beside the cards, which can move them.
 */
export function useCardsSteady(questions, allowedTools) {
  const [resizeCount, setResizeCount] = useState(0);
  const questionIds = questions.map(({ id }) => id).join();
  // This is a new object whenever the cards may have changed or moved.
  const arrangement = useMemo(() => ({}), [questionIds, allowedTools.length, resizeCount]);
  const [steadyArrangement, setSteadyArrangement] = useState({});
  useEffect(() => {
    const timer = setTimeout(() => setSteadyArrangement(arrangement), STEADY_MS);
    return () => clearTimeout(timer);
  }, [arrangement]);
  useEffect(() => {
    // With several cards, any change of size in the dock may put one card where another was.
    if (questions.length < 2) return;
    const observer = new ResizeObserver(() => setResizeCount((count) => count + 1));
    for (const box of document.querySelectorAll(".dock, .question")) observer.observe(box);
    return () => observer.disconnect();
  }, [questions]);
  return steadyArrangement === arrangement;
}

/**
 * A button of a question's card, which ignores clicks until the cards are `steady`.
 * A key press always works, since the keyboard focus gets to the button only by way of its card.
 * @param {{steady: boolean, disabled?: boolean, onClick: () => void}} props
 */
export function GuardedButton({ steady, disabled = false, onClick, ...attributes }) {
  /** @param {{currentTarget: Element}} event */
  const guardedClick = ({ currentTarget }) => {
    const byKeyboard = currentTarget.matches(":focus-visible");
    if (steady || byKeyboard) onClick();
  };
  return html`<button aria-disabled=${!steady || disabled} disabled=${disabled} ...${attributes}
    onClick=${guardedClick} />`;
}
