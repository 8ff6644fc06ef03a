<?xml version="1.0" encoding="UTF-8"?>
<!-- Sums meter readings in chunks of three. From a copy of this folder: millrace run meters.xml -->
<inboundEndpoint xmlns="http://ws.apache.org/ns/synapse" name="meters" sequence="sumChunk" onError="fault"
                 class="org.wso2.carbon.inbound.streaming.VFSConsumer">
  <parameters>
    <parameter name="interval">2000</parameter>
    <parameter name="transport.vfs.FileURI">in</parameter>
    <parameter name="transport.vfs.FileNamePattern">.*\.csv</parameter>
    <parameter name="transport.vfs.CheckSizeInterval">200</parameter>
    <parameter name="transport.vfs.Locking">enable</parameter>

    <parameter name="transport.vfs.Streaming">true</parameter>
    <parameter name="transport.vfs.StreamingMode">CHUNK</parameter>
    <parameter name="transport.vfs.StreamingChunkSize">3</parameter>
    <parameter name="transport.vfs.StreamingInputFormat">csv</parameter>
    <parameter name="transport.vfs.StreamingAddHeadersToEachResult">true</parameter>
    <parameter name="transport.vfs.StreamingCsvDataTypes">[{"Column Name Or Index":"kwh","Data Type":"Integer"}]</parameter>
    <parameter name="transport.vfs.StreamingOutputProperty">readings</parameter>
    <parameter name="transport.vfs.StreamingFileCompleteSequence">report</parameter>

    <parameter name="transport.vfs.ReplyFileURI">out</parameter>
    <parameter name="transport.vfs.ReplyFileName">sums.jsonl</parameter>
    <parameter name="transport.vfs.CreateFolder">true</parameter>
    <parameter name="transport.vfs.ActionAfterProcess">MOVE</parameter>
    <parameter name="transport.vfs.MoveAfterProcess">done</parameter>
    <parameter name="transport.vfs.ActionAfterFailure">MOVE</parameter>
    <parameter name="transport.vfs.MoveAfterFailure">failed</parameter>
  </parameters>
</inboundEndpoint>
