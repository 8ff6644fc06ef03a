<?xml version="1.0" encoding="UTF-8"?>
<sequence xmlns="http://ws.apache.org/ns/synapse" name="report">
  <log level="custom">
    <property name="finished" expression="json-eval($.file)"/>
    <property name="readings to check" expression="$ctx:STREAMING_MEDIATION_FAILED"/>
  </log>
</sequence>
