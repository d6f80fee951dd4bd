# The configuration of scripts/cluster.py's cluster: one file for each key here. The script fills in each $NAME.
core-site.xml:
  fs.defaultFS: hdfs://127.0.0.1:8020
  hadoop.tmp.dir: $DATA
  ipc.client.connect.retry.interval: 200

hdfs-site.xml:
  dfs.replication: 1
  dfs.namenode.http-address: 127.0.0.1:9870
  dfs.datanode.address: 127.0.0.1:9866
  dfs.datanode.http.address: 127.0.0.1:9864
  dfs.datanode.ipc.address: 127.0.0.1:9867
  dfs.namenode.safemode.extension: 0
  dfs.client.block.write.locateFollowingBlock.initial.delay.ms: 20

yarn-site.xml:
  yarn.resourcemanager.hostname: 127.0.0.1
  yarn.nodemanager.hostname: 127.0.0.1
  yarn.nodemanager.aux-services: mapreduce_shuffle
  yarn.application.classpath: $CLASSPATH
  # A 1 GB task for each core, and the application master. Containers that outgrow their size are killed.
  yarn.nodemanager.resource.memory-mb: $NODE_MB
  yarn.scheduler.maximum-allocation-mb: $NODE_MB
  yarn.scheduler.minimum-allocation-mb: 256
  yarn.nodemanager.vmem-check-enabled: false
  yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage: 100
  yarn.resourcemanager.nodemanagers.heartbeat-interval-ms: 100
  yarn.nodemanager.log-container-debug-info.enabled: false
  yarn.nodemanager.sleep-delay-before-sigkill.ms: 50

capacity-scheduler.xml:
  yarn.scheduler.capacity.root.queues: default,research
  yarn.scheduler.capacity.root.default.capacity: 50
  yarn.scheduler.capacity.root.default.user-limit-factor: 2
  yarn.scheduler.capacity.root.research.capacity: 50
  yarn.scheduler.capacity.root.research.user-limit-factor: 2
  yarn.scheduler.capacity.maximum-am-resource-percent: 1
  yarn.scheduler.capacity.node-locality-delay: -1

mapred-site.xml:
  mapreduce.framework.name: yarn
  mapreduce.application.classpath: $CLASSPATH
  mapreduce.jobhistory.address: 127.0.0.1:10020
  mapreduce.jobhistory.admin.address: 127.0.0.1:10033
  mapreduce.jobhistory.webapp.address: 127.0.0.1:19888
  mapreduce.jvm.add-opens-as-default: true
  mapreduce.admin.map.child.java.opts: $TASK_FLAGS
  mapreduce.admin.reduce.child.java.opts: $TASK_FLAGS
  yarn.app.mapreduce.am.command-opts: -Xmx200m $QUICK_FLAGS
  yarn.app.mapreduce.am.resource.mb: 512
  yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms: 100
  mapreduce.client.completion.pollinterval: 200
  mapreduce.client.progressmonitor.pollinterval: 200
  mapreduce.client.submit.file.replication: 1
  # With so few containers, a reducer that starts early only keeps a mapper waiting.
  mapreduce.job.reduce.slowstart.completedmaps: 1

log4j.properties:
  log4j.rootLogger: INFO,console
  log4j.appender.console: org.apache.log4j.ConsoleAppender
  log4j.appender.console.target: System.err
  log4j.appender.console.layout: org.apache.log4j.PatternLayout
  log4j.appender.console.layout.ConversionPattern: "%d{ISO8601} %p %c{2}: %m%n"
  log4j.logger.org.apache.hadoop.util.NativeCodeLoader: ERROR
