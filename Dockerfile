ARG BASE=python:3.13-slim
FROM ${BASE}

COPY requirements-action.txt /app/
RUN python -m pip install --quiet --disable-pip-version-check --root-user-action ignore \
    --no-cache-dir --no-compile --no-deps --only-binary :all: --require-hashes \
    --target /app --requirement /app/requirements-action.txt

COPY demur /app/demur
COPY entrypoint.py /app/__main__.py
# Python's images ship the standard library without bytecode. Importing writes what a run needs.
RUN python -m compileall -q -j 0 --invalidation-mode unchecked-hash /app \
    && PYTHONPATH=/app python -c \
    "import anyio._backends._asyncio, demur.action.commands, demur.action.main, httpcore, httpx"

# The runner starts this in the pull request's workspace; -I keeps code from there out.
ENTRYPOINT ["python", "-I", "/app"]
