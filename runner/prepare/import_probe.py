"""A script for any Python: says where it would import some names from, and imports none of them.

Its argument is JSON: `names`, and `trees`, the folders whose installed projects are of interest.
"""

import json
import os
import sys
from importlib import metadata, util
from urllib.parse import unquote, urlparse


def installed_from(trees: "list[str]") -> "set[str]":
    """The top-level names of the projects that were installed from one of those folders."""
    names = set()
    for package in metadata.distributions():
        url = urlparse(json.loads(package.read_text("direct_url.json") or "{}").get("url", ""))
        place = os.path.realpath(unquote(url.path)) + os.sep
        if url.scheme == "file" and place.startswith(tuple(tree + os.sep for tree in trees)):
            names.update((package.read_text("top_level.txt") or "").split())
            names.update(file.parts[0].partition(".")[0] for file in package.files or ())
            names.add(package.metadata["Name"].replace("-", "_"))
    return {name for name in names if name.isidentifier() and not name.startswith("__")}


def root_of(name: str) -> "str | None":
    """The folder that holds the module or the package."""
    try:
        spec = util.find_spec(name)
    except (ImportError, ValueError):
        return None
    if spec is None:
        return None
    places = [
        *(spec.submodule_search_locations or ()),
        *([spec.origin] if spec.has_location else []),
    ]
    return os.path.dirname(os.path.realpath(str(places[0]))) if places else None  # noqa: PTH120


if __name__ == "__main__":
    del sys.path[0]  # This script's own folder.
    asked = json.loads(sys.argv[1])
    own = installed_from(asked["trees"])
    answer = {
        "path": [os.path.realpath(entry) for entry in sys.path if entry],
        "prefixes": [os.path.realpath(prefix) for prefix in (sys.prefix, sys.base_prefix)],
        "installed": sorted(own),
        "roots": {name: root_of(name) for name in {*asked["names"], *own}},
    }
    print("\n" + json.dumps(answer))
