"""Puts the repository's one copy of the module, and its pin, into wheels and sdists."""

import hashlib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ModuleHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        if version == "editable" or (root / "PKG-INFO").exists():
            return  # An editable install reads host/ in place; an sdist has the files.
        repository = root.parents[1]
        module = repository / "host" / "highwater.wasm"
        pin = repository / "host" / "highwater.wasm.sha256"
        digest = hashlib.sha256(module.read_bytes()).hexdigest()
        if pin.read_text().split()[:1] != [digest]:
            raise RuntimeError(f"{module} does not match {pin}: run ./build.sh")
        package = "src/highwater" if self.target_name == "sdist" else "highwater"
        for file in (module, pin, repository / "LICENSE"):
            build_data["force_include"][str(file)] = f"{package}/{file.name}"
