# At every Site labelled iot=true: an MQTT broker, a database, and a collector that copies from one to the other.
# Neither the broker nor the database asks for a password. The database needs a default StorageClass at each site.
apiVersion: berth.dev/v1alpha1
kind: SiteWorkload
metadata:
  name: broker
spec:
  siteSelector:
    matchLabels: {iot: "true"}
  deployment:
    template:
      spec:
        containers:
          - name: mosquitto
            image: eclipse-mosquitto:2.0
            command: [mosquitto, -c, /mosquitto-no-auth.conf]
            ports: [{name: mqtt, containerPort: 1883}]
            readinessProbe: {tcpSocket: {port: mqtt}}
  service:
    ports: [{name: mqtt, port: 1883}]
---
apiVersion: berth.dev/v1alpha1
kind: SiteWorkload
metadata:
  name: readings
spec:
  siteSelector:
    matchLabels: {iot: "true"}
  statefulSet:
    template:
      spec:
        containers:
          - name: influxdb
            image: influxdb:1.8
            ports: [{name: http, containerPort: 8086}]
            readinessProbe: {httpGet: {path: /ping, port: http}}
            volumeMounts: [{name: data, mountPath: /var/lib/influxdb}]
    volumeClaimTemplates:
      - metadata: {name: data}
        spec:
          accessModes: [ReadWriteOnce]
          resources: {requests: {storage: 5Gi}}
  service:
    ports: [{name: http, port: 8086}]
  overrides:
    - siteSelector:
        matchLabels: {size: large}
      patches:
        - {op: replace, path: /spec/volumeClaimTemplates/0/spec/resources/requests/storage, value: 50Gi}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: collector
data:
  telegraf.conf: |
    [global_tags]
      site = "${SITE}"
    [[inputs.mqtt_consumer]]
      servers = ["${BROKER}"]
      topics = ["sensors/#"]
      data_format = "json"
    [[outputs.influxdb]]
      urls = ["${DATABASE}"]
      database = "readings"
---
apiVersion: berth.dev/v1alpha1
kind: SiteWorkload
metadata:
  name: collector
spec:
  siteSelector:
    matchLabels: {iot: "true"}
  deployment:
    template:
      spec:
        containers:
          - name: telegraf
            image: telegraf:1.32
            env:
              - {name: SITE, value: "{{berth.site}}"}
              - {name: BROKER, value: "tcp://{{berth.service broker}}:1883"}
              - {name: DATABASE, value: "http://{{berth.service readings}}:8086"}
            volumeMounts: [{name: config, mountPath: /etc/telegraf}]
        volumes: [{name: config, configMap: {name: collector}}]
