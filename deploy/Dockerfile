# Build from the project's root: docker build -f deploy/Dockerfile .
FROM python:3.13-slim-trixie

# For `backup` and `restore`. The version must be no older than the server's.
RUN apt-get update && apt-get install -y --no-install-recommends postgresql-client && rm -rf /var/lib/apt/lists/*
# With EXTRAS=heic the image reads iPhone photos, and holds code under the GPL. See docs/deployment.md.
# STORAGE_URL needs EXTRAS=s3. Join the two with a comma.
ARG EXTRAS=""
RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir -c /source/requirements-lock.txt "/source${EXTRAS:+[$EXTRAS]}"
RUN useradd --system --home-dir /data agentchat && install -d -o agentchat -m 0700 /data

USER agentchat
WORKDIR /data
ENV DATA_DIR=/data PYTHONUNBUFFERED=1
VOLUME /data
EXPOSE 5070
# The empty ProxyHandler keeps HTTP_PROXY, which is meant for providers, out of this.
HEALTHCHECK CMD ["python", "-c", "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:5070/api/chat/ready')"]
ENTRYPOINT ["agentchat"]
CMD ["start", "--host", "0.0.0.0"]
