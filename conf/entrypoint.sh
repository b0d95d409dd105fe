#!/usr/bin/env bash
# The image's entry point. Spark on Kubernetes starts an executor's pod with the word `executor`; all else is a command.
set -euo pipefail

if [[ ${1:-} != executor ]]; then
    exec "$@"
fi

SPARK_HOME=$(python -c 'from nextcart.spark.installation import Installation; print(Installation.find().home)')
export SPARK_HOME
options=()
for name in $(printf '%s\n' "${!SPARK_JAVA_OPT_@}" | sort --version-sort); do
    options+=("${!name}")
done
exec java "${options[@]}" "-Xmx$SPARK_EXECUTOR_MEMORY" -cp "${SPARK_CONF_DIR:-.}:$SPARK_HOME/jars/*:$NEXTCART_JARS/*:$PWD" \
    org.apache.spark.scheduler.cluster.k8s.KubernetesExecutorBackend \
    --driver-url "$SPARK_DRIVER_URL" --app-id "$SPARK_APPLICATION_ID" --executor-id "$SPARK_EXECUTOR_ID" \
    --cores "$SPARK_EXECUTOR_CORES" --hostname "$SPARK_EXECUTOR_POD_IP" --podName "$SPARK_EXECUTOR_POD_NAME" \
    --resourceProfileId "$SPARK_RESOURCE_PROFILE_ID"
