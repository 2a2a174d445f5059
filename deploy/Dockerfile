# Build from the project's root: docker build -f deploy/Dockerfile .
FROM python:3.13-slim-trixie

# For `backup` and `restore`. The version must be no older than the server's.
RUN apt-get update && apt-get install -y --no-install-recommends postgresql-client && rm -rf /var/lib/apt/lists/*
RUN --mount=type=bind,target=/source pip install --no-cache-dir /source
RUN useradd --system --home-dir /data agentchat && install -d -o agentchat -m 0700 /data

USER agentchat
WORKDIR /data
ENV DATA_DIR=/data PYTHONUNBUFFERED=1
VOLUME /data
EXPOSE 5070
HEALTHCHECK CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:5070/api/chat/ready')"]
ENTRYPOINT ["agentchat"]
CMD ["start", "--host", "0.0.0.0"]
