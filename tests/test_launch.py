"""The launchers, against stand-ins for Python, Slurm, gcloud and nvidia-smi, and joining what they start."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import pytest

from labelsep.training import cluster

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the launchers need bash")

LAUNCH = Path(__file__).parent.parent / "launch"
LAUNCHERS = ("local", "gpus", "slurm", "slurm_array", "tpu")
FLAGS = ["--config.noise.rates=(0.2,0.4)", '--workdir=it\'s a "run" $HOME `id` \\ * & é\n;', ""]
COMMAND = ["-m", "labelsep.main", "--config=cifar10", *FLAGS]
PATIENCE = 60

# Each stand-in records its call in `calls`. As Python, it acts out the word of $PLAN at its process's or part's index:
# a status to exit with, `save` (on SIGTERM) or `hang`.
STUB = """
import json, os, re, signal, subprocess, sys, time
from pathlib import Path

name, arguments, env = Path(sys.argv[0]).name, sys.argv[1:], os.environ
calls = Path(env["CALLS"])

def record(name):
    call = {"name": name, "arguments": arguments, "env": dict(env), "pid": os.getpid(), "cwd": os.getcwd()}
    with calls.open("a") as file:
        file.write(json.dumps(call) + "\\n")

def save(*_):
    time.sleep(0.3)
    record("saved")
    sys.exit(143)

if name == "python" and arguments[0] == "-c":
    if "jax" in arguments[1]:
        sys.exit(0 if "cpu" in env["JAX_PLATFORMS"] else env.get("JAX_ERROR", 0))
    exec(arguments[1])
    sys.exit()
index = re.search(r"(?:process_id|part)=(\\d+)", " ".join(arguments))
plan = dict(enumerate(env.get("PLAN", "").split())).get(int(index[1]) if index else 0, "0")
if name == "python" and not plan.isdigit():
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, save if plan == "save" else signal.SIG_IGN)
record(name)
if name == "python":
    if not plan.isdigit():
        time.sleep(600)
    while calls.read_text().count('"name": "python"') < len(env.get("PLAN", "").split()):
        time.sleep(0.02)
    sys.exit(int(plan))
elif name == "sbatch":
    sys.exit(1) if "REFUSE" in env else print("41;cluster")
elif name == "srun":
    command = arguments[arguments.index("env"):]
    os.execvp(command[0], command)
elif name == "scancel":
    tasks = [call for call in map(json.loads, calls.read_text().splitlines()) if call["name"] == "python"]
    os.kill(tasks[-1]["pid"], signal.SIGTERM)
elif name == "gcloud":
    sys.exit(subprocess.call(["bash", "-c", arguments[-1].removeprefix("--command=")], cwd=env["HOME"]))
elif name == "nvidia-smi":
    print(env.get("LISTED", "0\\n1\\n2"))
"""


class Machine:
    """A folder whose stand-ins come first on PATH."""

    def __init__(self, home):
        self.home, self.started = home, []
        self.bin = home / "stand ins"
        self.bin.mkdir()
        (home / "labelsep").mkdir()
        (home / "calls").touch()
        (home / "interpreter").symlink_to(Path(sys.executable).resolve())
        for name in ("python", "sbatch", "srun", "scancel", "scontrol", "gcloud", "nvidia-smi"):
            (self.bin / name).write_text(f"#!{home / 'interpreter'} -S\n{STUB}")
            (self.bin / name).chmod(0o755)
        self.env = {
            "PATH": f"{self.bin}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(home),
            "CALLS": str(home / "calls"),
            "PYTHON": str(self.bin / "python"),
            "PYTHONUTF8": "1",
            "TPU_NAME": "pod",
            "ZONE": "somewhere",
        }

    def start(self, *command, **env):
        process = subprocess.Popen(
            command,
            env=self.env | env,
            cwd=self.home,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            start_new_session=True,
            preexec_fn=heed_signals,
        )
        self.started.append(process)
        return process

    def launch(self, name, **env):
        return self.start(LAUNCH / f"{name}.sh", "cifar10", *FLAGS, **env)

    def run(self, name, *arguments, **env):
        return end(self.start(LAUNCH / f"{name}.sh", *arguments, **env))

    def batch_job(self, submission, **env):
        """Starts what was handed to sbatch, from a copy of the script, as Slurm does."""
        words = submission["arguments"]
        script, *command = words[words.index(str(LAUNCH / "slurm_job.sh")) :]
        return self.start(shutil.copy(script, self.home), *command, SLURM_JOB_ID="41", **env)

    def calls(self, name, at_least=0):
        deadline = time.monotonic() + PATIENCE
        while True:
            lines = (self.home / "calls").read_text().split("\n")[:-1]
            found = [call for call in map(json.loads, lines) if call["name"] == name]
            if len(found) >= at_least:
                return found
            assert time.monotonic() < deadline, f"{name} was called {len(found)} times"
            time.sleep(0.02)

    def survivors(self):
        alive = []
        for call in self.calls("python"):
            with contextlib.suppress(ProcessLookupError):
                os.kill(call["pid"], 0)
                alive.append(call["pid"])
        return alive


def heed_signals():
    """Bash cannot trap what its parent ignores, as a pytest in the background or under nohup does."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def end(process):
    out, err = process.communicate(timeout=PATIENCE)
    return process.returncode, out, err


def by_index(calls):
    return sorted(calls, key=lambda call: call["arguments"][-1])


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path)
    yield machine
    for process in machine.started:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


@pytest.mark.parametrize("name", LAUNCHERS)
def test_usage(machine, name):
    status, usage, _ = machine.run(name, "--help")
    assert status == 0
    assert f"launch/{name}.sh [--dry-run] PRESET" in usage
    assert "pipefail" not in usage
    assert "shellcheck" not in usage
    assert machine.run(name) == (2, "", usage)


@pytest.mark.parametrize(
    ("name", "tool", "count"),
    [
        ("local", "python", 2),
        ("gpus", "python", 3),
        ("slurm", "sbatch", 1),
        ("slurm_array", "sbatch", 2),
        ("tpu", "gcloud", 1),
    ],
)
def test_a_dry_run_prints_what_a_real_run_does(machine, name, tool, count):
    env = {"PORT": "29501", "SPLIT": "1", "GPUS": "0,1"}
    status, script, _ = machine.run(name, "--dry-run", "cifar10", *FLAGS, **env)
    assert status == 0
    assert end(machine.launch(name, DRY_RUN="1", **env))[1] == script
    assert (machine.home / "calls").read_text() == ""

    end(machine.start("bash", "-c", script.replace("ARRAY_ID", "41") + "wait"))
    end(machine.launch(name, **env))
    calls = [call["arguments"] for call in machine.calls(tool)]
    assert len(calls) == 2 * count
    assert sorted(calls[:count]) == sorted(calls[count:])


@pytest.mark.parametrize(("name", "tool"), [("gpus", "nvidia-smi"), ("slurm_array", "sbatch"), ("tpu", "gcloud")])
def test_only_a_real_run_needs_the_tools(machine, name, tool):
    (machine.bin / tool).unlink()
    for basic in ("bash", "dirname", "env", "paste", "sort", "tr", "uniq"):
        (machine.bin / basic).symlink_to(shutil.which(basic))
    env = {"PATH": str(machine.bin), "SPLIT": "1"}
    status, out, err = end(machine.launch(name, DRY_RUN="1", **env))
    assert (status, err) == (0, "")
    assert "labelsep.main" in out
    status, _, err = end(machine.launch(name, **env))
    assert status == 2
    assert tool in err.splitlines()[-1]


@pytest.mark.parametrize(
    ("name", "arguments", "env", "message"),
    [
        ("local", ["breast"], {"PROCESSES": "0"}, "PROCESSES is '0'"),
        ("local", ["breast"], {"DEVICES": "two"}, "DEVICES is 'two'"),
        ("local", ["breast"], {"PORT": "70000"}, "65535"),
        ("local", ["breast"], {"PYTHON": "/no/python"}, "Cannot find /no/python"),
        ("local", ["breast"], {"DRY_RUN": "no"}, "0 or 1"),
        ("local", ["--workdir=x", "breast"], {}, "Name a preset first"),
        ("local", ["--stop"], {}, "Name a preset first"),
        ("local", ["breast", "--config.cluster.process_id=1"], {}, "Leave out"),
        ("gpus", ["breast"], {"GPUS": "0 1"}, "GPUS is '0 1'"),
        ("gpus", ["breast"], {"GPUS": "0,1,0"}, "twice"),
        ("gpus", ["breast"], {"JAX_ERROR": "Traceback\nno driver"}, "Its error: no driver"),
        ("gpus", ["breast"], {"SPLIT": "1", "LISTED": ""}, "lists no GPU"),
        ("gpus", ["breast", "--config.part=0/2"], {"SPLIT": "1"}, "Leave out"),
        ("slurm", ["breast", "--dry-run"], {}, "must come first"),
        ("slurm", ["breast"], {"GPUS_PER_NODE": "-1"}, "GPUS_PER_NODE is '-1'"),
        ("slurm", ["breast"], {"MINUTES": "1:00:00"}, "MINUTES is '1:00:00'"),
        ("slurm", ["breast"], {"MINUTES": "3"}, "no time to train"),
        ("slurm_array", ["breast"], {"PARTS": "08"}, "PARTS is '08'"),
        ("slurm_array", ["breast", "--config.part=0/2"], {}, "Leave out"),
        ("slurm_job", ["python"], {}, "Only Slurm"),
        ("tpu", ["breast"], {"ZONE": ""}, "Set TPU_NAME and ZONE"),
    ],
)
def test_bad_settings_start_nothing(machine, name, arguments, env, message):
    status, out, err = machine.run(name, *arguments, **env)
    assert (status, out) == (2, "")
    assert message in err
    assert not any(machine.calls(tool) for tool in ("python", "sbatch", "srun", "gcloud"))


def test_local_gives_each_process_its_place(machine):
    assert end(machine.launch("local", PROCESSES="3", DEVICES="4"))[0] == 0
    calls = by_index(machine.calls("python"))
    coordinator = calls[0]["arguments"][-3]
    assert int(coordinator.removeprefix("--config.cluster.coordinator=127.0.0.1:")) > 1023
    assert [call["arguments"] for call in calls] == [
        [*COMMAND, coordinator, "--config.cluster.num_processes=3", f"--config.cluster.process_id={index}"]
        for index in range(3)
    ]
    assert {(call["env"]["JAX_PLATFORMS"], call["env"]["JAX_NUM_CPU_DEVICES"]) for call in calls} == {("cpu", "4")}


@pytest.mark.parametrize("name", ["local", "gpus"])
@pytest.mark.parametrize(("how", "status"), [("SIGTERM", 143), ("SIGHUP", 129), ("Ctrl-C", 130)])
def test_a_signal_lets_every_process_save(machine, name, how, status):
    process = machine.launch(name, PLAN="save save", SPLIT="1", GPUS="0,1")
    machine.calls("python", 2)
    if how == "Ctrl-C":
        os.killpg(process.pid, signal.SIGINT)
    else:
        process.send_signal(signal.Signals[how])
    assert process.wait(PATIENCE) == status
    assert len(machine.calls("saved")) == len(machine.calls("python")) == 2
    assert machine.survivors() == []


def test_a_second_ctrl_c_kills(machine):
    process = machine.launch("local", PLAN="hang hang")
    machine.calls("python", 2)
    for _ in range(PATIENCE * 5):
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.2)
            break
    assert process.returncode == 130
    assert machine.survivors() == []


def test_a_failed_process_ends_the_others_and_gives_the_status(machine):
    assert end(machine.launch("local", PROCESSES="3", PLAN="hang 7 0"))[0] == 7
    assert machine.survivors() == []


@pytest.mark.parametrize(("env", "visible"), [({}, None), ({"GPUS": "1,3"}, "1,3")])
def test_gpus_runs_one_process_with_the_cpu_as_second_platform(machine, env, visible):
    assert end(machine.launch("gpus", PLAN="5", JAX_PLATFORMS="cpu", **env))[0] == 5
    (call,) = machine.calls("python")
    assert call["arguments"] == COMMAND
    assert (call["env"]["JAX_PLATFORMS"], call["env"].get("CUDA_VISIBLE_DEVICES")) == ("cuda,cpu", visible)


@pytest.mark.parametrize(
    ("env", "gpus"), [({}, "012"), ({"CUDA_VISIBLE_DEVICES": "4,5"}, "45"), ({"GPUS": "3,1"}, "31")]
)
def test_split_trains_a_part_per_gpu_and_then_merges(machine, env, gpus):
    assert end(machine.launch("gpus", SPLIT="1", **env))[0] == 0
    *parts, merge = machine.calls("python")
    assert [(call["arguments"], call["env"]["CUDA_VISIBLE_DEVICES"]) for call in by_index(parts)] == [
        ([*COMMAND, f"--config.part={index}/{len(gpus)}"], gpu) for index, gpu in enumerate(gpus)
    ]
    assert merge["arguments"] == COMMAND


def test_split_does_not_merge_after_a_failed_part(machine):
    assert end(machine.launch("gpus", SPLIT="1", PLAN="0 3 0"))[0] == 3
    assert len(machine.calls("python")) == 3


@pytest.mark.parametrize(
    ("gpus", "tasks", "gres", "platform"), [("8", 8, ["--gres=gpu:8"], "cuda,cpu"), ("0", 1, [], "cpu")]
)
def test_slurm_runs_a_task_per_gpu(machine, gpus, tasks, gres, platform):
    env = {"NODES": "3", "GPUS_PER_NODE": gpus, "MINUTES": "90", "SBATCH_OPTIONS": "--partition=a --constraint=b|c*"}
    assert end(machine.launch("slurm", **env))[0] == 0
    (submission,) = machine.calls("sbatch")
    options = submission["arguments"][: submission["arguments"].index(str(LAUNCH / "slurm_job.sh"))]
    assert {"--nodes=3", f"--ntasks-per-node={tasks}", "--time=90", "--signal=B:USR1@120", "--requeue"} <= set(options)
    assert [option for option in options if "gpu" in option] == gres
    assert options[-2:] == ["--partition=a", "--constraint=b|c*"]  # Last, so that they win.

    assert end(machine.batch_job(submission, PLAN="2"))[0] == 2
    (task,) = machine.calls("python")
    assert task["arguments"] == [*COMMAND, "--config.cluster.coordinator=auto"]
    assert task["env"]["JAX_PLATFORMS"] == platform
    assert machine.calls("scontrol") == []


@pytest.mark.slow
def test_a_slurm_task_that_finds_no_gpu_does_not_settle_for_the_cpu(machine):
    words = machine.run("slurm_array", "--dry-run", "breast")[1].split()
    settings = dict(word.split("=") for word in words if word.startswith("JAX_"))
    env = os.environ | settings | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([sys.executable, "-c", "import jax; jax.devices()"], env=env, capture_output=True, text=True)
    assert (done.returncode, "cuda" in done.stderr.splitlines()[-1]) == (1, True)


@pytest.mark.parametrize(
    ("backend", "processes", "cached"), [("gpu", 2, False), ("gpu", 1, True), ("tpu", 2, True), ("cpu", 2, True)]
)
def test_processes_that_share_gpu_tuning_use_no_cache(monkeypatch, backend, processes, cached):
    options, at_first_program = {"jax_enable_compilation_cache": True}, {}
    jax = mock.Mock(default_backend=lambda: backend, process_count=lambda: processes, devices=list)
    jax.config.update = options.__setitem__
    monkeypatch.setattr(cluster, "jax", jax)
    monkeypatch.setattr(cluster, "gather", lambda _: at_first_program.update(options))
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    cluster.join("auto", None, None)
    assert at_first_program["jax_enable_compilation_cache"] is cached


def test_an_array_is_followed_by_its_merge(machine):
    assert end(machine.launch("slurm_array", PARTS="5"))[0] == 0
    array, merge = machine.calls("sbatch")
    assert "--array=0-4" in array["arguments"]
    assert "--dependency=afterok:41" in merge["arguments"]
    assert end(machine.batch_job(array, SLURM_ARRAY_JOB_ID="41", SLURM_ARRAY_TASK_ID="3"))[0] == 0
    assert end(machine.batch_job(merge))[0] == 0
    assert [call["arguments"] for call in machine.calls("python")] == [[*COMMAND, "--config.part=3/5"], COMMAND]


def test_a_refused_array_has_no_merge(machine):
    assert end(machine.launch("slurm_array", REFUSE="1"))[0] == 1
    assert len(machine.calls("sbatch")) == 1


@pytest.mark.parametrize(("name", "job"), [("slurm", "41"), ("slurm_array", "41_0")])
def test_a_job_saves_and_requeues_before_its_time_limit(machine, name, job):
    end(machine.launch(name))
    process = machine.batch_job(
        machine.calls("sbatch")[0], PLAN="save", SLURM_ARRAY_JOB_ID="41", SLURM_ARRAY_TASK_ID="0"
    )
    machine.calls("python", 1)
    process.send_signal(signal.SIGUSR1)
    assert end(process)[0] == 143
    last = [json.loads(line) for line in (machine.home / "calls").read_text().splitlines()[-3:]]
    assert [call["name"] for call in last] == ["scancel", "saved", "scontrol"]
    assert (last[0]["arguments"], last[2]["arguments"]) == (["--signal=TERM", job], ["requeue", job])


def test_a_cancelled_job_saves_and_stays_cancelled(machine):
    end(machine.launch("slurm"))
    process = machine.batch_job(machine.calls("sbatch")[0], PLAN="save")
    machine.calls("python", 1)
    os.killpg(process.pid, signal.SIGTERM)
    assert process.wait(PATIENCE) == 143
    assert len(machine.calls("saved")) == 1
    assert machine.calls("scontrol") == []


@pytest.mark.skipif(not shutil.which("flock"), reason="the stand-in for a TPU worker needs flock")
def test_a_tpu_run_outlives_ssh_starts_once_and_stops(machine):
    (machine.home / "my code").mkdir()
    env = {"REMOTE_DIR": "my code", "PROJECT": "mine", "PLAN": "save"}
    assert machine.run("tpu", "--stop")[:2] == (0, "No run is going.\n")
    assert end(machine.launch("tpu", **env))[0] == 0
    options = ["compute", "tpus", "tpu-vm", "ssh", "pod", "--zone=somewhere", "--project=mine", "--worker=all"]
    assert machine.calls("gcloud")[-1]["arguments"][:-1] == options
    (worker,) = machine.calls("python", 1)
    assert worker["arguments"] == [*COMMAND, "--config.cluster.coordinator=auto"]
    assert Path(worker["cwd"]).name == "my code"

    os.kill(worker["pid"], signal.SIGHUP)
    assert end(machine.launch("tpu", **env)) == (1, "", "A run is going already.\n")
    (machine.home / "labelsep-tpu.log").write_text("epoch 3\n")
    assert machine.run("tpu", "--log")[1].endswith(": epoch 3\n")
    assert machine.run("tpu", "--stop")[:2] == (0, "")
    assert machine.calls("saved", 1)[0]["pid"] == worker["pid"]


@pytest.mark.parametrize(("env", "named"), [({"REMOTE_DIR": "gone"}, "gone"), ({"PYTHON": "no/python"}, "no/python")])
def test_tpu_reports_a_worker_without_labelsep(machine, env, named):
    status, _, err = machine.run("tpu", "cifar10", **env)
    assert status == 2
    assert "--workdir that all workers share" in err
    assert named in err
