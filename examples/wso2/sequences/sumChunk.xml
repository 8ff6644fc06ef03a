<?xml version="1.0" encoding="UTF-8"?>
<sequence xmlns="http://ws.apache.org/ns/synapse" name="sumChunk">
  <script language="js"><![CDATA[
    var total = 0;
    JSON.parse(mc.getProperty('readings')).forEach(function (reading) {
      if (typeof reading.kwh != 'number') throw new Error(reading.meter + ' has no reading');
      total += reading.kwh;
    });
    mc.setProperty('total', String(total));
  ]]></script>
  <payloadFactory media-type="json">
    <format>{"file":"$1","chunk":$2,"kwh":$3}</format>
    <args>
      <arg expression="$trp:FILE_NAME"/>
      <arg expression="$ctx:STREAMING_CHUNK_NUMBER"/>
      <arg expression="$ctx:total"/>
    </args>
  </payloadFactory>
</sequence>
