/* Signatures under the master key, for what the server gives out and later takes back. */
#pragma once

struct store_signature {
    char hex[65];
};

/* It lasts as long as the state directory does. One for a purpose serves no other. */
struct store_signature store_sign(const char *purpose, const char *text);
