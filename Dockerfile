FROM python:3.12-slim-bookworm

# Debian keeps only the newest version of each, so they cannot be pinned.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openjdk-17-jre-headless libgomp1 procps tini \
    && rm -rf /var/lib/apt/lists/*

ENV NEXTCART_JARS=/opt/nextcart/jars
WORKDIR /opt/nextcart
COPY pyproject.toml constraints.txt README.md spark-submit.sh ./
COPY conf conf
COPY jobs jobs
COPY lib lib
RUN pip install --no-cache-dir --constraint constraints.txt . \
    && nextcart jars "$NEXTCART_JARS" --s3 \
    && useradd --create-home --uid 185 spark

USER 185
WORKDIR /home/spark
ENTRYPOINT ["tini", "--", "/opt/nextcart/conf/entrypoint.sh"]
CMD ["nextcart", "demo"]
