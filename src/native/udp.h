/* One UDP socket towards one server, on POSIX and Winsock. */
#pragma once

#include "base/bytes.h"
#include "tickring/client.h"

typedef struct udp udp;

/* `server` is a numeric address and port, as tr_link_status gives it. */
udp *udp_open(const char server[TR_ADDRESS_SIZE], char error[TR_ERROR_SIZE]);
void udp_close(udp *self);

/* Until a datagram arrives, or that long. */
void udp_wait(udp *self, uint32_t wait_ms);
/* False when nothing is waiting. What is too long or is not from the server has a size of 0. */
bool udp_receive(udp *self, uint8_t data[TR_DATAGRAM_MAX + 1], size_t *size);
/* A failure is one more way to lose a datagram. */
void udp_send(udp *self, bytes datagram);
