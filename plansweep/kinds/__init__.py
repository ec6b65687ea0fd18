"""The kinds of job. Each is one folder here, and nothing else lists them.

| File | Defines | Says |
|---|---|---|
| `__init__.py` | `KIND`, a `Kind` | Its name, its tables and its metrics |
| `job.py` | `JOB`, a `SweepJob` class | What it matches, its settings, and how to compute a unit |
| `view.py` | `VIEW`, a `View` class | Its summary, its report section and its exported tables |
"""
