"""Made-up credentials, drawn when the tests run so that no file holds one."""

import random
import string

_draw = random.Random(7)


def noise(length, letters=string.ascii_letters + string.digits):
    return "".join(_draw.choices(letters, k=length))


TOKEN = f"sk_live_{noise(32)}"
KEY_LINES = [noise(64) for _ in range(6)]
PRIVATE_KEY = "\n".join(["-----BEGIN RSA PRIVATE" + " KEY-----", *KEY_LINES, "-----END RSA PRIVATE" + " KEY-----"])
