"""Scratch git repositories, untouched by the user's git configuration."""

import os
import subprocess
from pathlib import Path


def isolated_git_env():
    """An environment in which git reads no outside config and makes reproducible commits."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    for role in ("AUTHOR", "COMMITTER"):
        env[f"GIT_{role}_NAME"] = "Dev"
        env[f"GIT_{role}_EMAIL"] = "dev@example.com"
        env[f"GIT_{role}_DATE"] = "2026-01-01T00:00:00Z"
    return env | {
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "XDG_CONFIG_HOME": os.devnull,  # the default ignore and attributes files live there
    }


class Repo:
    """A repository with a work tree, created on branch `main` unless it already exists."""

    def __init__(self, path, branch="main"):
        self.path = Path(path)
        if not (self.path / ".git").exists():
            self.path.mkdir(parents=True, exist_ok=True)
            self.git("init", "--quiet", "--template=", f"--initial-branch={branch}")

    def __fspath__(self):
        return str(self.path)

    def git(self, *args):
        """Run git here and return its output, stripped."""
        done = subprocess.run(
            ["git", "-c", "maintenance.auto=false", *args],
            cwd=self.path,
            env=isolated_git_env(),
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
        )
        if done.returncode:
            raise RuntimeError(f"git {' '.join(args)}: {done.stderr}{done.stdout}")
        return done.stdout.strip()

    def write(self, files):
        """Change the work tree: text and bytes are written as given, and None deletes."""
        for name, content in files.items():
            target = self.path / name
            if content is None:
                target.unlink()
            else:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, files, branch=None, message="Change files"):
        """Commit `files` and return the id. A new `branch` starts at the current commit."""
        if branch and branch != self.git("branch", "--show-current"):
            exists = self.git("branch", "--list", branch)
            self.git("switch", "--quiet", *([] if exists else ["--create"]), branch)
        self.write(files)
        self.git("add", "--all", "--force")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")
