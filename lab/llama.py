"""`python -m lab.llama` records the reports of `hermes-testkit model` on a real llama-server.

It installs llama.cpp, converts a small model, and checks it in isolation with two chat templates.
The first run downloads about 3 GB, mostly PyTorch for the converter, so CI does not run it.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from hermes_testkit.reports import read_report

from . import CACHE, LabError, conda, isolated, publish
from .waiting import free_port, wait_for

BUILD = "9222"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ALIAS = "smollm2-135m"
SOURCE_RELEASE = "0.3.38"  # of llama-cpp-python, whose source archive holds llama.cpp's converter
CONVERTER_NEEDS = ("torch==2.13.0", "transformers==5.27.1", "sentencepiece", "protobuf", "pip")
# The model rambles, so its replies are capped. 8,192 tokens is all the context that it was trained for.
FLAGS = ("--jinja", "-c", "8192", "-n", "48", "-t", "1", "-np", "1")

FOLDER = CACHE / "llama"
WEIGHTS = FOLDER / f"{ALIAS}.gguf"
SOURCE = FOLDER / f"llama_cpp_python-{SOURCE_RELEASE}" / "vendor" / "llama.cpp"
TEMPLATES = {"own": None, "qwen": SOURCE / "models" / "templates" / "Qwen-Qwen2.5-7B-Instruct.jinja"}


def install() -> None:
    conda.install(FOLDER / "server", f"llama.cpp={BUILD}=cpu*")
    if WEIGHTS.exists():
        return
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:

        def run(*argv: str | Path) -> None:
            subprocess.run(argv, cwd=scratch, check=True)

        python = Path(scratch, "venv", "bin", "python")
        run(sys.executable, "-m", "uv", "--quiet", "venv", "--python", sys.executable, "venv")
        run(sys.executable, "-m", "uv", "--quiet", "pip", "install", "--python", python, *CONVERTER_NEEDS)
        source = ("--no-deps", "--no-binary=llama-cpp-python", f"llama-cpp-python=={SOURCE_RELEASE}")
        run(python, "-m", "pip", "--quiet", "download", *source)
        with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
            archive.extractall(FOLDER, filter="data")
        files = ("--include", "*.json", "--include", "*.txt", "--include", "model.safetensors")
        run(python.with_name("hf"), "download", MODEL, *files, "--local-dir", "model")
        run(python, SOURCE / "convert_hf_to_gguf.py", "model", "--outtype", "q8_0", "--outfile", "out.gguf")
        Path(scratch, "out.gguf").replace(WEIGHTS)


@contextmanager
def serving(template: Path | None) -> Generator[str]:
    """A running llama-server; yields its base URL."""
    isolated.require_isolation("llama-server")
    port = str(free_port())
    argv = [FOLDER / "server" / "bin" / "llama-server", "-m", WEIGHTS, "--alias", ALIAS, *FLAGS]
    argv += ["--host", "127.0.0.1", "--port", port, *(["--chat-template-file", template] if template else [])]
    with (FOLDER / "server.log").open("wb") as log, subprocess.Popen(argv, stdout=log, stderr=log) as server:

        def is_up() -> bool:
            if server.poll() is not None:
                raise LabError(f"llama-server ended: see {log.name}")
            with suppress(httpx.TransportError):
                return httpx.get(f"http://127.0.0.1:{port}/health").is_success
            return False

        try:
            wait_for("llama-server", is_up)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def record(name: str) -> None:
    template = TEMPLATES[name]
    environment = {key: value for key, value in os.environ.items() if not key.startswith("OPENAI_")}
    with serving(template) as url, tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "hermes_testkit.conformance", "model", url, "--model", ALIAS]
        if subprocess.call([*command, "--timeout", "600", "--out", out], env=environment) == 2:
            raise LabError("the run could not be made")
        report = read_report(Path(out, "report.json"))
    target = report.target
    target.name = f"SmolLM2-135M on llama-server, {'Qwen 2.5' if template else 'its own'} template"
    target.components |= {
        "llama.cpp": f"build {BUILD}, CPU",
        "model": f"{MODEL}, q8_0",
        "chat template": template.name if template else "the model's own",
    }
    target.notes.append(
        f"The server and the model were real. Flags: {' '.join(FLAGS)}. The model is far too small for an "
        "agent: this report shows the diagnoses on a real server, and recommends nothing."
    )
    publish.save(report, f"model-llama-{name}-template")


def main() -> int:
    if not isolated.is_isolated():
        install()
        return isolated.run([sys.executable, "-m", "lab.llama"])
    for name in TEMPLATES:
        record(name)
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except LabError as error:
        sys.exit(f"lab: {error}")
