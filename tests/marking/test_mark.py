# ruff: noqa: F811
import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from cli_support import run  # noqa: F401
from marking_support import RIGHT, edited

import conjugant as cj

NO_BETA = edited("m = beta * S", "m = S")
TEACHER = '''
import conjugant as cj

def reference(k, n, a, b):
    """The Beta posterior."""
    return a + k, b + n - k

def problem(rng):
    return {"k": 3, "n": int(rng.integers(7, 30)), "a": rng.uniform(2, 9), "b": rng.uniform(2, 9)}

exercise = cj.Exercise("coin", reference, problem)
'''


def write(folder, files):
    for name, text in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def beginning_with(statement):
    return edited("    S = inv(", f"    {statement}\n    S = inv(")


def test_the_exit_status_says_whether_all_is_right(run):
    write(".", {"ada.py": f"\ufeff{RIGHT}\nprint('noise')", "bo.py": NO_BETA})
    right = run("mark", "ada.py")
    assert (right.status, right.out.splitlines()[0]) == (0, "ada: 11 of 11 right")
    assert "noise" not in right.out + right.err
    wrong = run("mark", "bo.py", "--exercise", "posterior")
    assert wrong.status == 1
    assert "beta is missing from the mean" in wrong.out and "Phi = np.array(" in wrong.out


def test_a_fault_costs_that_student_that_function(tmp_path):
    child = "subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(20)']).pid"
    faults = {
        "raises": ("1 / 0", "ZeroDivisionError at line 15"),
        "exits": ("raise SystemExit(0)", "SystemExit"),
        "dies": ("import os; os._exit(0)", "ends the Python process"),
        "asks": ("input()", "EOFError"),
        "loops": ("for _ in range(10**9): print('again')", "time limit of 0.5 s"),
        "sleeps": ("import time; time.sleep(20)", "time limit of 0.5 s"),
        "hoards": (
            "x = [np.ones(10**6) for _ in range(15)]; __import__('time').sleep(20)",
            "40 MB",
        ),
        "starts": (
            f"import subprocess, sys, os; print({child}, file=open({str(tmp_path / 'pid')!r}, 'w'),"
            " flush=True); os._exit(0)",
            "ends the Python process",
        ),
    }
    write(tmp_path, {f"{name}.py": beginning_with(code) for name, (code, _) in faults.items()})
    write(tmp_path, {"numpy.py": "def (", "fine.py": RIGHT, "meddles.py": f"{RIGHT}np.eye = None"})
    marks = cj.mark(tmp_path, ["posterior", "ridge"], seconds=0.5, megabytes=40).students
    for name, (_, words) in faults.items():
        assert words in marks[name]["posterior"].feedback[0], name
        assert marks[name]["ridge"].right, name
    assert "SyntaxError at line 1" in marks["numpy"]["ridge"].feedback[0]
    assert all(mark.right for mark in marks["fine"].values())
    pid = int((tmp_path / "pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    assert not (tmp_path / "__pycache__").exists()


def test_a_folder_gives_a_csv_and_pages_in_which_text_stays_text(run):
    rude = beginning_with("raise ValueError('<script>x</script>\\x1b[2J')")
    files = {"=1+1.py": RIGHT, "<img src=x>.py": rude, "Zoë/a.py": NO_BETA, "zoë-a.py": RIGHT}
    write("class", files | {"late.ipynb": "{}", ".hidden/x.py": "", "__MACOSX/x.py": ""})
    for _ in range(2):  # The second run must not take the first one's output for a submission.
        outcome = run("mark", "class", "--exercise", "posterior", "--out", "class/marks")
    assert outcome.status == 1
    assert outcome.out.count("Not marked") == 1 and "late.ipynb" in outcome.out
    assert "\x1b" not in outcome.out
    out = Path("class/marks")
    rows = list(csv.DictReader((out / "marks.csv").read_text(encoding="utf-8").splitlines()))
    totals = {row["student"]: row["total"] for row in rows}
    assert totals == {"'=1+1": "1", "<img src=x>": "0", "Zoë/a": "0", "zoë-a": "1"}
    pages = {row["student"]: (out / row["page"]).read_text(encoding="utf-8") for row in rows}
    assert len(set(pages.values())) == 4
    assert "beta is missing from the mean" in pages["Zoë/a"] and "1+1" not in pages["Zoë/a"]
    assert "&lt;script&gt;" in pages["<img src=x>"]
    for page in (*pages.values(), (out / "index.html").read_text(encoding="utf-8")):
        assert "<script" not in page and "<img" not in page


def test_a_teachers_exercise_gets_a_starter_and_a_diagnosis(run):
    swapped = "def coin(k, n, a, b): return b + k, a + n - k"
    write("class", {"task.py": TEACHER, "ada.py": swapped})
    starter = run("mark", "--exercise", "class/task.py", "--starter").out
    assert "def coin(k, n, a, b):" in starter and "Beta posterior" in starter
    assert "a + k" not in starter
    outcome = run("mark", "class", "--exercise", "class/task.py")
    assert outcome.status == 1
    assert "a and b are swapped" in outcome.out and "task:" not in outcome.out


def test_a_notebooks_function_is_marked_and_shows_itself():
    def ridge(Phi, t, lam):
        return np.linalg.pinv(Phi.T @ Phi + lam) @ Phi.T @ t

    marks = cj.mark(ridge)
    assert not marks
    assert marks.students["ridge"]["ridge"].status == "wrong"
    assert "identity matrix is missing" in marks._repr_html_()


def test_a_submission_may_mark_itself(tmp_path):
    write(
        tmp_path,
        {"ada.py": f"{RIGHT}\nimport conjugant\nassert not conjugant.mark(ridge).students"},
    )
    assert cj.mark(tmp_path, "ridge").right


def test_marking_imports_no_pymc(tmp_path):
    write(tmp_path, {"ada.py": f"{RIGHT}\nimport sys\nassert 'pymc' not in sys.modules"})
    command = [sys.executable, "-X", "importtime", "-m", "conjugant", "mark", tmp_path / "ada.py"]
    done = subprocess.run([*command, "--out", tmp_path / "out"], capture_output=True, text=True)
    assert done.returncode == 0 and "numpy" in done.stderr
    assert not {"pymc", "pytensor", "arviz", "matplotlib"} & set(done.stderr.split())


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("absent.py",), "absent.py"),
        (("manatees.csv",), "not a Python file"),
        (("--exercise", "ridge"), "no .py file"),
        (("ada.py", "--exercise", "lasso"), "choose from least-squares"),
        (("empty.py",), "name the exercise"),
        (("ada.py", "--seconds", "nan"), "seconds must be"),
        (("ada.py", "--seed", "-1"), "seed must be"),
        (("ada.py", "--exercise", "empty.py"), "does not define `exercise`"),
        (("ada.py", "--exercise", "raises.py"), "itself raised ZeroDivisionError"),
        (("ada.py", "--exercise", "nan.py"), "finite"),
        (("ada.py", "--exercise", "short.py"), "every argument of coin(k, n, a, b)"),
        (("ada.py", "--starter"), "give it --exercise"),
        (("ada.py", "--out", "taken"), "will not be overwritten"),
    ],
)
def test_bad_input_is_no_mark(run, words, cause):
    write(".", {"ada.py": RIGHT, "empty.py": "", "taken/marks.csv": "mine"})
    for name, new in {"raises": "k / 0", "nan": "float('nan')"}.items():
        write(".", {f"{name}.py": TEACHER.replace("a + k", new)})
    write(".", {"short.py": TEACHER.replace('"k": 3, ', "")})
    outcome = run("mark", *words)
    assert (outcome.status, outcome.out) == (2, "")
    assert cause in outcome.err
