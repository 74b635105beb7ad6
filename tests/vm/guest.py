"""Runs as root inside the virtual machine, at each boot. It goes on where a reboot has stopped it."""

import json
import os
import re
import signal
import subprocess
import sys
import time
import traceback
from pathlib import Path

HERE = Path(__file__).parent
NOTES = Path("/var/lib/vm-test.json")
CONFIG = Path("/etc/hetd/hetd.toml")
CGROUP = Path("/sys/fs/cgroup/system.slice/hetd.service")
FLOW = "lbm cavity --size 32,32"
MIB = 1 << 20
notes = json.loads(NOTES.read_text()) if NOTES.exists() else {"done": [], "failed": []}


def run(command, user="root", status=0):
    home = "/root" if user == "root" else f"/home/{user}"
    variables = {"PATH": "/usr/sbin:/usr/bin", "HOME": home, "DEBIAN_FRONTEND": "noninteractive"}
    ran = subprocess.run(
        command, shell=True, user=user, group=user, cwd=home, env=variables,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=900,
    )  # fmt: skip
    assert status is None or ran.returncode == status, f"{command}: {ran.returncode}: {ran.stdout}"
    return ran.stdout


def het(words, user="root"):
    return json.loads(run(f"het --json {words} 2>errors || {{ cat errors; false; }}", user))


def eventually(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.5)
    return value


def mistake(name, amount, seconds=60):
    """As alice, in the background."""
    words = f"--mistake {name} --amount {amount} --seconds {seconds} --user 1001"
    command = [HERE / "hetd-soak", "--client-of", "unix:/run/hetd/socket", *words.split()]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def configure(quotas):
    CONFIG.write_text(CONFIG.read_text().split("[users.alice]")[0] + f"[users.alice]\n{quotas}\n")
    run("systemctl reload hetd")


def daemon():
    return run("systemctl show --property MainPID --value hetd").strip()


def step_of(job, user):
    note = eventually(lambda: het(f"status {job}", user).get("progress_note"))
    return int(re.search(r"\d+", note)[0])


def set_up_the_release():
    assert Path("/sys/devices/system/node/node1/cpulist").read_text().strip() == "4-7"
    run("useradd -m -u 1001 alice && useradd -m -u 1002 bob")
    run(f"dpkg -i {HERE}/released.deb")
    run("hetd-admin init --user bob --host localhost -o /root/token")
    notes["solved"] = het("submit --wait solve random:60 -o x.npy", "alice")["id"]
    het(f"{FLOW} --steps 10 --checkpoint first.npy", "bob")
    notes["endless"] = het(f"submit {FLOW} --steps 1000000000", "bob")["id"]
    notes["waiting"] = het(f"submit --key k --after {notes['endless']} solve random:9", "bob")["id"]
    run("het drain cpu0")
    notes["queued"] = [het(f"submit solve random:{n}", "alice")["id"] for n in range(20, 26)]


def check_the_upgrade_keeps_all_that_was_stored():
    run(f"dpkg -i {HERE}/current.deb")
    assert "procps" in run("dpkg-query -W -f '${Depends}' hetd")
    waited = het(f"wait {' '.join(notes['queued'])}", "alice")["jobs"]
    assert [job["n"] for job in waited] == [*range(20, 26)]
    run(f"het fetch {notes['solved']} --into again && cmp x.npy again/x.npy", "alice")
    again = het(f"submit --key k --after {notes['endless']} solve random:9", "bob")
    assert (again["id"], again["state"]) == (notes["waiting"], "queued")
    assert step_of(notes["endless"], "bob") > 0
    het(f"cancel {notes['endless']}", "bob")
    run(f"het {FLOW} --steps 20 --restart first.npy -o a.npy", "bob")
    run(f"het {FLOW} --steps 20 -o b.npy && cmp a.npy b.npy", "bob")
    assert "bob" in run("hetd-admin list")
    run("hetd-admin check")


def check_two_users_share_two_numa_nodes():
    assert het("devices")["devices"][0]["workers"] == 8
    Path("/tmp/k.c").write_text("KERNEL double k(INDEX i) { return i; }")
    assert het("kernel /tmp/k.c k --range 100", "alice")["result"] == 4950
    jobs = {user: het("submit solve random:700", user)["id"] for user in ("alice", "bob")}
    for user, job in jobs.items():
        assert het(f"wait {job}", user)["residual"] < 16
    assert "no job" in run(f"het status {jobs['alice']}", "bob", status=2)


def check_each_job_has_a_cgroup():
    task = mistake("leak", 64)
    eventually(lambda: any(job["memory_bytes"] > 64 * MIB for job in het("top")["jobs"]))
    (job,) = het("top")["jobs"]
    group = CGROUP / f"job-{job['executor_pid']}"
    assert int((group / "memory.current").read_text()) > 64 * MIB
    assert int((group / "memory.max").read_text()) < 4096 * MIB
    scores = [
        Path(f"/proc/{pid}/oom_score_adj").read_text() for pid in (daemon(), job["executor_pid"])
    ]
    assert scores == ["-500\n", "1000\n"]
    task.kill()
    eventually(lambda: not group.exists())


def check_the_limits():
    configure("memory = '64MiB'\njob_disk = '300MiB'\njob_processes = 20\njob_threads = 100")
    for name, amount, cause in [
        ("leak", 2000, "memory"),
        ("leak_shared", 2000, "memory"),
        ("leak_file", 2000, "memory"),
        ("leak_in_child", 2000, "memory"),
        ("processes", 300, "job_processes"),
        ("threads", 1000, "job_threads"),
        ("dump", 400, "job_disk"),
        ("dump_in_parts", 400, "job_disk"),
    ]:
        said = mistake(name, amount).communicate()[0]
        assert "RESOURCE_EXHAUSTED" in said and cause in said, f"{name}: {said}"
    assert not list(Path("/var/lib/hetd/tmp").glob("*/*/*"))
    assert het("solve random:100", "bob")["residual"] < 16


def check_linux_stops_a_leak_that_the_daemon_does_not_see():
    configure("memory = '64MiB'")
    pid, events = int(daemon()), CGROUP / "memory.events"
    kills = re.search(r"oom_kill \d+", events.read_text())[0]
    task = mistake("leak", 2000)
    while int((CGROUP / "memory.stat").read_text().split()[1]) < 80 * MIB:
        assert task.poll() is None
    os.kill(pid, signal.SIGSTOP)
    try:
        eventually(lambda: kills not in events.read_text().splitlines(), 60)
    finally:
        os.kill(pid, signal.SIGCONT)
    said = task.communicate()[0]
    # If the daemon was stopped within a measurement, it reports that one.
    assert "past its memory limit" in said or "the user's memory limit" in said, said


def check_executors_die_before_the_daemon():
    configure("")
    pid = daemon()
    # The daemon read the service's limit at its start, so only Linux knows of this one.
    run("systemctl set-property --runtime hetd MemoryMax=300M")
    said = mistake("leak", 2000).communicate()[0]
    run("systemctl set-property --runtime hetd MemoryMax=infinity")
    assert "run out of memory" in said, said
    assert daemon() == pid and het("solve random:100", "bob")["residual"] < 16


def check_a_shortage_delays_a_queue():
    CONFIG.write_text("memory_limit = '64MiB'\nmetrics = '127.0.0.1:9464'\n" + CONFIG.read_text())
    run("systemctl restart hetd")
    holder = mistake("hold_memory", 64, seconds=600)
    assert holder.stdout.readline() == "held 57\n"
    assert het("solve random:100", "bob")["n"] == 100
    jobs = [het("submit lbm cavity --size 300,300 --steps 2", "bob")["id"] for _ in range(5)]
    eventually(lambda: "memory limit" in het(f"status {jobs[-1]}", "bob")["waits_for"])
    holder.kill()
    het(f"wait {' '.join(jobs)}", "bob")
    CONFIG.write_text(CONFIG.read_text().split("\n", 1)[1])


def check_a_restart_and_a_kill_are_ridden_out():
    notes["flow"] = job = het(f"submit {FLOW} --steps 1000000000", "alice")["id"]
    waiter = subprocess.Popen(["het", "wait", job], user="alice", stderr=subprocess.PIPE, text=True)
    step = step_of(job, "alice")
    run("systemctl restart hetd")
    assert step_of(job, "alice") > step
    pid = daemon()
    run(f"kill -9 {pid}")
    eventually(
        lambda: daemon() not in (pid, "0")
        and run("systemctl is-active hetd", status=None) == "active\n"
    )
    assert step_of(job, "alice") > step
    assert waiter.poll() is None
    run("hetd-admin backup /root/backup")
    run("mv /root/backup /var/backups/hetd && hetd-admin check --state /var/backups/hetd")
    waiter.kill()


def set_up_a_reboot():
    if "flow" not in notes:
        notes["flow"] = het(f"submit {FLOW} --steps 1000000000", "alice")["id"]
    notes["step"] = step_of(notes["flow"], "alice")
    notes["done"].append("set_up_a_reboot")
    NOTES.write_text(json.dumps(notes))
    run("systemctl reboot")
    sys.exit()


def check_the_reboot_has_lost_nothing():
    eventually(lambda: run("systemctl is-active hetd", status=None) == "active\n")
    assert step_of(notes["flow"], "alice") > notes["step"]
    het(f"cancel {notes['flow']}", "alice")
    assert "checkpoint-" in run(f"het fetch {notes['flow']}", "alice", status=1)
    run("hetd-admin check")
    assert "level=error" not in run("journalctl -u hetd")


SLURM = """\
ClusterName=test
SlurmctldHost=node
SlurmUser=slurm
SlurmdSpoolDir=/var/lib/slurm/slurmd
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
MpiDefault=none
ProctrackType=proctrack/{tracker}
TaskPlugin={tasks}
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
MessageTimeout=60
ReturnToService=2
NodeName=node Sockets=2 CoresPerSocket=4 ThreadsPerCore=1 RealMemory=3000
PartitionName=all Nodes=node Default=YES State=UP
"""
# Each keeps a name, which would keep a daemon alive for an hour.
SCRIPT = """\
#!/bin/sh -e
het factor random:9 of-$SLURM_JOB_ID
het devices --json >devices-$SLURM_JOB_ID
srun het names >names-$SLURM_JOB_ID
while [ ! -e end-$SLURM_JOB_ID ]; do sleep 1; done
"""


def private_daemons():
    return run("pgrep -u bob -x hetd", status=None).split()


def under_slurm(tracker, tasks):
    run("systemctl stop hetd slurmd slurmctld; rm -f /etc/hetd/client.toml")
    Path("/etc/slurm/slurm.conf").write_text(SLURM.format(tracker=tracker, tasks=tasks))
    Path("/etc/slurm/cgroup.conf").write_text("ConstrainCores=yes\nConstrainRAMSpace=yes\n")
    # Slurm resolves no name on a host whose only address is 127.0.0.1.
    Path("/etc/systemd/network/lo.network").write_text(
        "[Match]\nName=lo\n[Network]\nAddress=192.0.2.1/32\nKeepConfiguration=yes\n"
    )
    run("systemctl start systemd-networkd")
    eventually(lambda: "192.0.2.1" in run("cat /proc/net/fib_trie"), 60)
    run("systemctl start slurmctld slurmd")
    eventually(lambda: "idle" in run("sinfo", status=None), 90)
    home = Path("/home/bob")
    (home / "script").write_text(SCRIPT)
    jobs = [
        run(f"sbatch --parsable -c {cores} --mem 900 script", "bob").strip() for cores in (2, 4)
    ]
    for job, cores in zip(jobs, (2, 4)):
        names = home / f"names-{job}"
        eventually(lambda names=names: names.exists() and "of-" in names.read_text())
        assert re.findall(r"of-(\d+)", names.read_text()) == [job]
        assert json.loads((home / f"devices-{job}").read_text())["devices"][0]["workers"] == cores
    assert len(private_daemons()) == 2
    (home / f"end-{jobs[0]}").touch()
    eventually(lambda: len(private_daemons()) == 1, 60)
    run(f"scancel {jobs[1]}")
    eventually(lambda: not private_daemons(), 60)
    seen = run("srun --quiet --mem 900 -n 3 het devices --json", "bob").splitlines()
    assert [json.loads(line)["devices"][0]["workers"] for line in seen] == [3] * 3
    run("srun --mem 900 het factor random:9 in-a-step", "bob")
    eventually(lambda: not private_daemons(), 60)


def check_slurm_that_tracks_processes_by_their_parents():
    under_slurm("linuxproc", "task/affinity")


def check_slurm_that_tracks_them_by_cgroups():
    under_slurm("cgroup", "task/affinity,task/cgroup")
    said = run("srun --mem 900 het solve random:12000", "bob", status=2)
    assert "memory limit is" in said, said


def main():
    selection = (HERE / "selection").read_text()
    steps = [step for name, step in globals().items() if name.startswith(("set_up_", "check_"))]
    for step in steps:
        name = step.__name__
        is_needed = name in ("set_up_the_release", "check_the_upgrade_keeps_all_that_was_stored")
        if name in notes["done"] or not (is_needed or re.search(selection, name)):
            continue
        start = time.monotonic()
        try:
            step()
            verdict = "ok"
        except Exception:
            traceback.print_exc(file=sys.stdout)
            print(
                run(
                    "journalctl -n 25 --no-pager -u hetd -u 'slurm*'; tail /home/bob/*.out",
                    status=None,
                )
            )
            notes["failed"].append(name)
            verdict = "FAILED"
        notes["done"].append(name)
        print(f"{verdict:6} {time.monotonic() - start:4.0f} s  {name.replace('_', ' ')}")
    print(f"vm-test: {len(notes['failed'])} failed" if notes["failed"] else "vm-test: all passed")
    os.system("systemctl poweroff")


if __name__ == "__main__":
    main()
