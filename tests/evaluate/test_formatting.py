import textwrap

from drkit.errors import Message, Parameter
from drkit.evaluate.formatting import wrap_message


def test_wrap_message_matches_textwrap_and_keeps_parameters():
    message = Message.from_items([t"pass {Parameter('missing', 'median')} or"] * 12)
    wrapped = wrap_message(message)
    assert wrapped == textwrap.fill(message, 96, subsequent_indent="  ")
    assert wrapped.render(lambda parameter: "<option>").count("<option>") == 12
