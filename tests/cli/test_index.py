"""The index page, in Chromium."""

import json
import os
import re
import subprocess
from urllib.parse import unquote

from keypose.cli import index

ODD_NAME = """</script><b>"R&D" #1 走"""
# Added to a copy of the page, to act as a visitor and write down what they see.
VISITOR = """
<script>
addEventListener("load", async () => {
  const texts = selector => [...document.querySelectorAll(selector)].map(node => node.textContent);
  const look = () => ({ files: texts(".file"), count: count.value, failed: texts("#failed li"),
    game: [...document.querySelector(".game")?.children ?? []].map(node => node.textContent) });
  const enter = (field, value, event) => {
    field.value = value;
    field.dispatchEvent(new Event(event));
    return look();
  };
  const seen = { first: look(), drawn: document.querySelector("img").naturalWidth > 0 };
  for (let tries = 0; tries < 200 && texts(".file").length === seen.first.files.length; tries++) {
    scrollTo(0, document.body.scrollHeight);
    await new Promise(resolve => setTimeout(resolve, 50));
  }
  seen.scrolled = look();
  seen.worst = enter(order, "worst_error", "change");
  seen.largest = enter(order, "size", "change");
  seen.loosest = enter(order, "export_error", "change");
  seen.loops = enter(search, "loop", "input");
  seen.searched = enter(search, "2499 WALK", "input");
  seen.nothing = enter(search, "swim", "input");
  seen.odd = enter(search, "r&d", "input");
  seen.link = document.querySelector("article a").getAttribute("href");
  seen.combined = [...document.querySelectorAll("#combined a")].map(a => a.getAttribute("href"));
  seen.fetched = performance.getEntriesByType("resource").length;
  console.log("seen " + encodeURIComponent(JSON.stringify(seen)));
});
</script>
"""


def test_a_library_of_2500_clips(batch, capture, report, host_command, tmp_path):
    assert batch(capture(), "--format", "glb") == 0
    take = report()

    def entry(name, **figures):
        action = take["actions"][0] | {"source": name, "armature": "Rig"} | figures
        return name, take | {"input": {"name": f"{name}.bvh"}, "actions": [action]}

    entries = [entry(f"walk {number}", worst_error=number) for number in range(1, 2500)]
    entries += [entry(ODD_NAME)]
    glb = take["actions"][0]["glb"]
    entries[6] = entry("walk 7", glb=glb | {"size": 123456, "worst_error": 0.5})
    entries[7] = entry("walk 8", course={"is_loop": True, "speed": 1.25})
    entries[8] = entry("walk 9", glb=glb | {"size": None, "worst_error": 7})
    combined = {"animations": {"walk 2499.bvh": ["stroll"]}}
    entries += [("hero #1", take | {"actions": [], "combined": combined})]
    failures = {f"{ODD_NAME}.fbx": "It is {{clips}} <i>broken", "fall.bvh": "It is empty"}
    page = tmp_path / "index.html"
    page.write_text(index.page(entries, failures) + VISITOR, encoding="utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync "
    flags += "--disable-background-networking --disable-component-update --enable-logging=stderr "
    flags += "--no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    profile = f"--user-data-dir={tmp_path / 'chromium'}"
    command = host_command(["chromium", *flags.split(), profile, page.as_uri()])
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as browser:
        message = next(line for line in browser.stderr if "CONSOLE" in line)
        browser.terminate()
    seen = json.loads(unquote(re.search(r"seen ([^\"]+)", message)[1]))

    assert seen["first"]["count"] == "2500 clips"
    assert seen["first"]["files"][1:11] == [f"walk {number}.bvh" for number in range(1, 11)]
    assert len(seen["first"]["files"]) < len(seen["scrolled"]["files"]) < 200
    assert seen["drawn"]
    assert seen["worst"]["files"][0] == "walk 2499.bvh"
    assert seen["searched"]["files"] == ["walk 2499.bvh"]
    assert seen["searched"]["game"][0] == "“stroll” in hero #1"
    assert seen["nothing"]["count"] == "0 of 2500 clips"
    assert seen["odd"]["files"] == [f"{ODD_NAME}.bvh"]
    assert unquote(seen["link"]) == f"./{ODD_NAME}.blend"
    assert "#" not in seen["link"]
    assert seen["largest"]["game"] == ["123.5 kB in .glb, error 0.50 %"]
    assert seen["loosest"]["game"] == [".glb, error 7.00 %"]
    assert seen["loops"]["files"] == ["walk 8.bvh"]
    assert seen["loops"]["game"][1] == "loop, speed 1.25 units/s"
    assert seen["first"]["failed"] == [name + cause for name, cause in failures.items()]
    assert seen["odd"]["failed"] == seen["first"]["failed"][:1]
    assert "./hero%20%231.glb" in seen["combined"]
    assert seen["fetched"] == 0
