"""Score the `bolts` model on its test images under other light.

    python -m benchmarks.detector.changed_light DATA SETS [--keep DIR]

An image is held if it does not pass under rules that allow any number of each class.
"""

import shutil

from benchmarks.common.bench import bench_parser, open_bench
from benchmarks.common.markdown import header, row, tally
from benchmarks.common.processes import records, scores
from benchmarks.common.rule_files import allow_all
from benchmarks.inputs.relight import LIGHTS, relight_folder


def main() -> None:
    with open_bench(bench_parser(__doc__).parse_args()) as bench:
        model, test = bench.model("bolts"), bench.path("bolts/test")
        rules, folders = allow_all(model, bench.scratch), {"as taken": test}
        for light in LIGHTS:
            folders[light] = bench.scratch / light
            relight_folder(test / "images", folders[light] / "images", light)
            for file in test.rglob("*.txt"):
                (copy := folders[light] / file.relative_to(test)).parent.mkdir(exist_ok=True)
                shutil.copyfile(file, copy)
        header("Light", "AP", "Images held")
        for light, folder in folders.items():
            judged = records("inspect", model, folder, "--rules", rules)
            row(light, scores(model, folder)["ap"], tally(each["verdict"] != "pass" for each in judged))


if __name__ == "__main__":
    main()
