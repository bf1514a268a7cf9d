"""The diff on an approval's card leaves out no change."""

import pytest

pytestmark = pytest.mark.needs("chromium")

CHECK = """async () => {
  const { diffLines } = await import("./console/questions/line-diff.js");
  let seed = 1;
  const roll = (sides) => (seed = (seed * 48271) % 2147483647) % sides;
  const text = (length) => Array.from({ length }, () => ["a\\n", "a\\n", "b\\n", "c"][roll(4)]).join("");
  const cases = Array.from({ length: 2000 }, () => [text(roll(30)), text(roll(30))]);
  return [...cases, [text(4000), text(4000)]].filter(([old, fresh]) => {
    const rest = old.match(/[^\\n]*\\n|[^\\n]+/g) ?? [];
    let made = "";
    for (const { kind, text, count } of diffLines(old, fresh)) {
      if (kind === "skipped") made += rest.splice(0, count).join("");
      else if (kind !== "added" && rest.shift() !== text) return true;
      else if (kind !== "removed") made += text;
    }
    return made !== fresh || rest.length;
  });
}"""


async def test_any_diff_that_is_shown_turns_the_old_text_into_the_new(console):
    assert await (await console()).page.evaluate(CHECK) == []
