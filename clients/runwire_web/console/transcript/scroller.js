// The scrolling box around the transcript, which stays at the end while an answer grows.

import { html, useLayoutEffect, useRef, useState } from "../base/preact.js";
import { IconButton } from "../components/buttons.js";

/** A reader who scrolls to within this distance of the end is kept at the end again. */
const NEAR_END_PX = 48;

/**
 * A box that stays scrolled to the end of its content until the reader scrolls up.
 * It then shows a button that goes back.
 * @param {{sendCount: number, children: unknown}} props Each change of `sendCount` scrolls to the end again.
 */
export function Scroller({ sendCount, children }) {
  const box = useRef(/** @type {HTMLElement} */ ({}));
  const lastScrollTop = useRef(0);
  const sticksToEnd = useRef(true);
  const [showsEndButton, setShowsEndButton] = useState(false);
  const scrollToEnd = () => {
    box.current.scrollTop = box.current.scrollHeight;
    lastScrollTop.current = box.current.scrollTop;
    sticksToEnd.current = true;
    setShowsEndButton(false);
  };
  const onScroll = () => {
    const { scrollTop, scrollHeight, clientHeight } = box.current;
    const nearEnd = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
    const scrolledUp = scrollTop < lastScrollTop.current;
    lastScrollTop.current = scrollTop;
    sticksToEnd.current = nearEnd || (sticksToEnd.current && !scrolledUp);
    setShowsEndButton(!sticksToEnd.current);
  };
  /**
   * Stop sticking to the end when the reader unfolds a card, so that the card is not scrolled out of sight.
   * @param {{target: Element}} event
   */
  const onClick = ({ target }) => {
    if (!target.closest("details:not([open]) > summary")) return;
    sticksToEnd.current = false;
    requestAnimationFrame(onScroll);
  };
  useLayoutEffect(scrollToEnd, [sendCount]);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => {
      if (sticksToEnd.current) scrollToEnd();
    });
    for (const element of [box.current, ...box.current.children]) observer.observe(element);
    return () => observer.disconnect();
  }, []);
  // `aria-live` is off, or a screen reader would read out every delta. `Announcer` reads out whole answers instead.
  return html`<div class="stage">
    <div class="scroller" ref=${box} onScroll=${onScroll}
      role="log" aria-live="off" aria-label="Transcript" tabindex="0">
      <div class="column" onClickCapture=${onClick}>${children}</div>
    </div>
    ${
      showsEndButton &&
      html`<${IconButton} icon="down" kind="to-end" label="Go to the latest" onClick=${scrollToEnd} />`
    }
  </div>`;
}
