#include "store/seal.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <string.h>

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"

#define KEY_FILE "master.key"
#define VERSION 1
#define NONCE_SIZE 12
#define HEAD_SIZE (1 + NONCE_SIZE)
#define TAG_SIZE 16

DEFINE_RELEASE(release_cipher, EVP_CIPHER_CTX *, EVP_CIPHER_CTX_free)

static uint8_t master_key[32];
static EVP_CIPHER *aes_gcm;

int seal_load_key(bool may_make, struct error *err)
{
    if (!(aes_gcm = EVP_CIPHER_fetch(NULL, "AES-256-GCM", NULL)))
        return error_set(err, ERROR_INTERNAL, "OpenSSL has no AES-256-GCM");

    auto_buf struct buf stored = BUF(KIB);
    if (file_read(AT_FDCWD, KEY_FILE, &stored, err) == 0) {
        if (stored.len != sizeof master_key)
            return error_set(err, ERROR_INTERNAL,
                             "data/" KEY_FILE " is damaged: restore it from a backup");
        memcpy(master_key, stored.data, sizeof master_key);
        return 0;
    }
    if (!may_make || err->kind != ERROR_NOT_FOUND)
        return error_wrap(err, "the database cannot be read without data/" KEY_FILE);

    random_bytes(master_key, sizeof master_key);
    return file_replace(AT_FDCWD, KEY_FILE, master_key, sizeof master_key, err);
}

/* Encrypts and writes the tag, or decrypts and checks it. */
static bool run_cipher(bool encrypt, const uint8_t *nonce, const char *context, const uint8_t *in,
                       size_t len, uint8_t *out, uint8_t *tag)
{
    int done;
    AUTO(release_cipher) EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    return cipher && EVP_CipherInit_ex2(cipher, aes_gcm, master_key, nonce, encrypt, NULL) &&
           EVP_CipherUpdate(cipher, NULL, &done, (const uint8_t *)context, (int)strlen(context)) &&
           EVP_CipherUpdate(cipher, out, &done, in, (int)len) &&
           (encrypt || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, TAG_SIZE, tag) > 0) &&
           EVP_CipherFinal_ex(cipher, out + len, &done) &&
           (!encrypt || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, TAG_SIZE, tag) > 0);
}

struct store_signature store_sign(const char *purpose, const char *text)
{
    uint8_t key[32], mac[32];
    if (!HMAC(EVP_sha256(), master_key, sizeof master_key, (const uint8_t *)purpose,
              strlen(purpose), key, NULL) ||
        !HMAC(EVP_sha256(), key, sizeof key, (const uint8_t *)text, strlen(text), mac, NULL))
        random_bytes(mac, sizeof mac); /* which then matches nothing */
    struct store_signature signature;
    text_hex(mac, sizeof mac, signature.hex);
    return signature;
}

int seal(const char *text, const char *context, struct buf *out, struct error *err)
{
    size_t len = strlen(text);
    uint8_t *room = (uint8_t *)buf_reserve(out, HEAD_SIZE + len + TAG_SIZE);
    if (!room)
        return buf_check(out, "the secret", err);
    room[0] = VERSION;
    random_bytes(room + 1, NONCE_SIZE);
    if (!run_cipher(true, room + 1, context, (const uint8_t *)text, len, room + HEAD_SIZE,
                    room + HEAD_SIZE + len))
        return error_set(err, ERROR_INTERNAL, "encryption failed");
    buf_commit(out, HEAD_SIZE + len + TAG_SIZE);
    return 0;
}

int unseal_column(const struct rows *rows, int column, const char *context, struct buf *out,
                  struct error *err)
{
    const uint8_t *sealed = sqlite3_column_blob(rows->statement, column);
    size_t size = (size_t)sqlite3_column_bytes(rows->statement, column);
    size_t len = size - MIN(size, HEAD_SIZE + TAG_SIZE);
    uint8_t *room = (uint8_t *)buf_reserve(out, len);
    if (!room)
        return buf_check(out, "the secret", err);
    if (size < HEAD_SIZE + TAG_SIZE || sealed[0] != VERSION ||
        !run_cipher(false, sealed + 1, context, sealed + HEAD_SIZE, len, room,
                    (uint8_t *)sealed + HEAD_SIZE + len))
        return error_set(
            err, ERROR_INTERNAL,
            "data/" KEY_FILE
            " does not open the secrets in the database: restore the one that belongs with it");
    buf_commit(out, len);
    return 0;
}
