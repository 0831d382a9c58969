"""Stand-ins for AMD's and Graphcore's programs: `NAME ARGUMENT...`. They take no other flags."""

import json
import os
import sys
import time
from pathlib import Path

NAME, *ARGS = sys.argv[1:]
MACHINE = json.loads(Path(os.environ["STANDIN_MACHINE"]).read_text())
HOW = MACHINE["behaviour"].get(NAME)
GPUS, IPUS = MACHINE["amd"], MACHINE["graphcore"]


def amd_smi():
    gpus = []
    for index, gpu in enumerate(GPUS):
        mib = int(gpu["memory_gib"] * 1024) - 16 if gpu["memory_gib"] else None
        size = f"{mib} MB" if HOW == "text sizes" else {"value": mib, "unit": "MB"}
        gpus.append(
            {
                "gpu": index,
                "asic": {"market_name": "0x738c" if HOW == "no names" else gpu["name"]},
                "bus": {"bdf": f"0000:{0xC1 + index:02x}:00.0"},
                "driver": {"name": "amdgpu", "version": "6.8.5"},
                "board": {"product_name": gpu["name"] if HOW == "no names" else "N/A"},
                "vram": {"type": "HBM", "size": size} if mib else "N/A",
            }
        )
    return json.dumps(gpus if HOW in ("bare list", "text sizes") else {"gpu_data": gpus}, indent=4)


def rocm_smi():
    cards = {
        f"card{index}": {
            "PCI Bus": f"0000:{0xC1 + index:02X}:00.0",
            "VRAM Total Memory (B)": str(int(gpu["memory_gib"] * 2**30) - 2**24),
            "Card series" if HOW == "small letters" else "Card Series": gpu["name"],
            "Card model" if HOW == "small letters" else "Card Model": "0x0c34",
        }
        for index, gpu in enumerate(GPUS)
    }
    warning = "WARNING: AMD GPU device(s) is/are in a low-power state.\n\n"
    return warning + json.dumps({**cards, "system": {"Driver version": "6.8.5"}})


def gc_info():
    label = "type:     " if HOW == "old" else "target:"
    rows = ["Graphcore device listing:", "Partition: p1 [active]"]
    rows += [f"-+- Id: [{n}], {label} [Fabric], IPU#: [{3 - n % 4}]" for n in range(len(IPUS))]
    for pair in range(len(IPUS) // 2):
        rows.append(f"-+- Id: [{len(IPUS) + pair}], {label} [Multi IPU]")
        rows += [f" |--- Id: [{2 * pair + n}], DNC Id: [{n}], IPU#: [{n}]" for n in (0, 1)]
    return "\n".join(rows)


def gc_inventory():
    devices = [
        {"id": str(index), "board type": ipu["name"], "driver version": "1.3.0"}
        for index, ipu in enumerate(IPUS)
    ]
    return json.dumps({"devices": devices})


def gc_monitor():
    ipus = [{"PID": str(ipu["pids"][0])} if ipu["pids"] else {} for ipu in IPUS]
    return json.dumps({"cards": [{"ipus": ipus[n : n + 4]} for n in range(0, len(ipus), 4)]})


ANSWERS = {
    "amd-smi static --json": amd_smi,
    "rocm-smi --showproductname --showbus --showdriverversion --showmeminfo vram --json": rocm_smi,
    "gc-info -l": gc_info,
    "gc-inventory -j": gc_inventory,
    "gc-monitor --json": gc_monitor,
}

if HOW == "hang":
    time.sleep(600)
if HOW == "fail":
    sys.exit("ERROR:root:Driver not initialized")
if (asked := " ".join([NAME, *ARGS])) not in ANSWERS:
    sys.exit(f"{NAME}: unrecognized arguments: {ARGS}")
print({"babble": "Segment \x1b[31m?", "other json": '{"a": 1}'}.get(HOW) or ANSWERS[asked]())
