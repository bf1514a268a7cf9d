// A wrapper that spares a component needless drawing, and spares the page that component's exceptions.

import { Component, h, html } from "../base/preact.js";
import { Icon } from "./icons.js";

/**
 * Draws the component `as` with all the other props, and draws it again only when one of them changes.
 * If the component throws, a short notice takes its place until its props change, and the rest of the page goes on.
 */
export class Isolated extends Component {
  /**
   * @param {Record<string, unknown>} props
   * @param {{failedProps?: object}} state
   */
  shouldComponentUpdate(props, state) {
    return state !== this.state || Object.keys(props).some((name) => props[name] !== this.props[name]);
  }

  /** @param {unknown} error */
  componentDidCatch(error) {
    console.error(error);
    this.setState({ failedProps: this.props });
  }

  render() {
    if (this.state.failedProps === this.props) {
      return html`<p class="fallback"><${Icon} name="warning" /> This item could not be drawn.</p>`;
    }
    const { as, ...props } = this.props;
    return h(as, props);
  }
}
