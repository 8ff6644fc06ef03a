"""Writes WSO2 artifacts into a workspace."""

from xml.sax.saxutils import escape, quoteattr

NAMESPACE = 'xmlns="http://ws.apache.org/ns/synapse"'
UNPREFIXED = ("interval", "cronExpression", "sequential", "coordination")
DEFAULTS = {
    "interval": 20, "FileURI": "in", "CheckSizeInterval": 0, "CreateFolder": True,
    "ActionAfterProcess": "MOVE", "MoveAfterProcess": "done",
    "ActionAfterFailure": "MOVE", "MoveAfterFailure": "failed",
    "Streaming": True, "StreamingMode": "RECORD", "StreamingInputFormat": "jsonl",
    "ReplyFileURI": "replies", "ReplyFileName": "out",
}


def sequence(work, name, mediators, attributes=""):
    work.write(f"sequences/{name}.xml", f'<sequence {NAMESPACE} name="{name}" {attributes}>\n{mediators}\n</sequence>')


def endpoint(work, mediators="", attributes='onError="fault"', **parameters):
    """Writes inbound.xml and its sequence. A parameter that is None is left out."""
    sequence(work, "main", mediators)
    lines = [f'<parameter name="{"" if name in UNPREFIXED else "transport.vfs."}{name}">'
             f"{escape(str(value).lower() if isinstance(value, bool) else str(value))}</parameter>\n"
             for name, value in (DEFAULTS | parameters).items() if value is not None]
    work.write("inbound.xml", f'<inboundEndpoint {NAMESPACE} name="test" sequence="main" protocol="file" '
                              f'{attributes}><parameters>\n{"".join(lines)}</parameters></inboundEndpoint>')


def run(work, status=0, **options):
    """Returns the log."""
    return work.run_once("inbound.xml", status=status, **options)


def mistakes(work):
    return work.millrace("check", "inbound.xml", status=2).stderr


def lines(work, name="replies/out"):
    return (work / name).read_bytes().decode().split("\n")[:-1] if (work / name).exists() else []


def script(code):
    return f'<script language="js"><![CDATA[{code}]]></script>'


def reply_with(*expressions):
    """A mediator that makes the body the values, joined by bars."""
    form = "|".join(f"${i + 1}" for i in range(len(expressions)))
    args = "".join(f"<arg expression={quoteattr(expression)}/>" for expression in expressions)
    return f'<payloadFactory media-type="text"><format>{form}</format><args>{args}</args></payloadFactory>'
