"""Copies the console's pinned libraries into `vendor/`: `npm install; python -m tests.web.console.vendor`."""

import shutil
from pathlib import Path

ROOT = Path(__file__).parents[3]
VENDOR = ROOT / "clients/runwire_web/console/vendor"

LIBRARIES = {
    "preact": ("preact", {"preact.js": "dist/preact.umd.js", "hooks.js": "hooks/dist/hooks.umd.js"}),
    "htm": ("htm", {"htm.js": "dist/htm.module.js"}),
    "marked": ("marked", {"marked.js": "lib/marked.esm.js"}),
    "dompurify": ("dompurify", {"purify.js": "dist/purify.es.mjs"}),
    "@highlightjs/cdn-assets": ("highlight", {"highlight.js": "es/highlight.min.js"}),
}

TYPES = {
    "htm/htm.d.ts": 'declare const htm: typeof import("htm").default;\nexport default htm;\n',
    "marked/marked.d.ts": 'export * from "marked";\n',
    "dompurify/purify.d.ts": 'export { default } from "dompurify";\n',
    "highlight/highlight.d.ts": """declare const hljs: {
  getLanguage(name: string): object | undefined;
  highlight(code: string, options: { language: string }): { value: string };
};
export default hljs;
""",
}
"""The type declarations that go beside each library, so that tsc reads them and not the library's code."""


def wanted():
    """The content that each file of `vendor/` should have, by its path there."""
    files = {name: text.encode() for name, text in TYPES.items()}
    for package, (folder, sources) in LIBRARIES.items():
        for name, source in (sources | {"LICENSE": "LICENSE"}).items():
            files[f"{folder}/{name}"] = (ROOT / "node_modules" / package / source).read_bytes()
    return files


if __name__ == "__main__":
    files = wanted()
    shutil.rmtree(VENDOR, ignore_errors=True)
    for name, content in files.items():
        (VENDOR / name).parent.mkdir(parents=True, exist_ok=True)
        (VENDOR / name).write_bytes(content)
