/* DNS messages: the questions that a sandbox asks, and the answers to them. */
#pragma once

#include "base/buf.h"
#include "base/source.h"
#include "egress/domain.h"

#include <arpa/nameser.h>

struct question {
    char name[DOMAIN_SIZE]; /* empty if it is not one that could be looked up */
    int type;
    /* The message as far as the end of its question, with which an answer starts. */
    uint8_t echo[NS_HFIXEDSZ + NS_MAXCDNAME + NS_QFIXEDSZ];
    size_t echo_len;
};

/* Returns false for a message that deserves no answer. */
bool dns_read_question(struct span message, struct question *question);

/* `out` starts empty. `code` is one of ns_r_noerror and the rest. */
void dns_begin_answer(const struct question *question, int code, struct buf *out);
void dns_add_address(uint32_t address, struct buf *out);

/* Puts the question to the host's name servers, and passes on their answer. */
void dns_forward(const struct question *question, struct buf *out);

/* Replaces an answer that is too long for UDP with one that says to ask by TCP. */
void dns_fit_datagram(const struct question *question, struct buf *answer);
