/* pmi_client.h - speaks PMI to the launcher that started this process, when that is not ours.
 *
 * Every call blocks, and fails with RTE_ELOST once the launcher is gone. Keys, names and values may
 * be any text; a byte that PMI cannot carry, such as a space, travels as three.
 */
#ifndef RTE_PMI_CLIENT_H
#define RTE_PMI_CLIENT_H

#include "internal/pmi/pmi.h"

typedef struct rte_pmi_client rte_pmi_client;

/* Takes the socket that the environment names, and makes it close-on-exec. If no launcher started
 * us, *client is NULL and we are rank 0 of 1. RTE_EPROTO: one did whose protocol we do not speak.
 */
rte_status rte_pmi_client_open(rte_pmi_client **client, uint32_t *rank, uint32_t *size,
                               uint32_t *app, rte_error *error);
/* Accepts NULL. To finalize also withdraws our names; without it the launcher may fail the job. */
void rte_pmi_client_close(rte_pmi_client *client, bool finalize);
/* Asks the launcher to end the job, and gives it a few seconds to kill us. */
void rte_pmi_client_abort(rte_pmi_client *client, int status);

/* A key must travel in less than RTE_PMI_KEY_MAX bytes. A value of 300 bytes always fits. Nobody
 * can get it before the next barrier. */
rte_status rte_pmi_client_put(rte_pmi_client *client, const char *key, const char *value,
                              rte_error *error);
rte_status rte_pmi_client_barrier(rte_pmi_client *client, rte_error *error);
/* RTE_ENOTFOUND: nobody has put it. */
rte_status rte_pmi_client_get(rte_pmi_client *client, const char *key,
                              char value[RTE_PMI_VALUE_MAX], rte_error *error);

/* RTE_EEXIST: the name is taken. RTE_EPROTO: the launcher refuses for another reason. */
rte_status rte_pmi_client_publish(rte_pmi_client *client, const char *name, const char *value,
                                  rte_error *error);
/* RTE_ENOTFOUND, at once: nobody has published it. */
rte_status rte_pmi_client_lookup(rte_pmi_client *client, const char *name, char value[RTE_MAX_PORT],
                                 rte_error *error);
/* RTE_ENOTFOUND: this client has published no such name. */
rte_status rte_pmi_client_unpublish(rte_pmi_client *client, const char *name, rte_error *error);

#endif
