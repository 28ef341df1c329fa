/* ask.c - takes a rank's question to the launcher, and the answer back. */
#include "internal/daemon/ask.h"

#include "internal/daemon/pmi_server.h"
#include "internal/daemon/pmix_host.h"
#include "internal/daemon/service.h"

void rte_ask_launcher(rte_job *job, uint32_t local, uint32_t request, rte_question question,
                      rte_bytes fields)
{
    rte_writer body = rte_body_of(job->number);
    rte_write_u32(&body, job->ranks[local].rank);
    rte_write_u32(&body, request);
    rte_write_u32(&body, question);
    rte_daemon_send_data(
        job->daemon, 0, rte_is_about_snapshots(question) ? RTE_MSG_BULK_QUESTION : RTE_MSG_QUESTION,
        &body, fields);
}

void rte_on_answer(rte_delivery *delivery)
{
    rte_job *job = delivery->job;
    rte_reader *body = &delivery->body;
    uint32_t local = rte_job_local_index(job, rte_read_u32(body)), request = rte_read_u32(body);
    rte_status status = (rte_status)rte_read_index(body, RTE_EPROTO + 1);
    if (body->bad || local == RTE_NONE || !job->service)
        return;
    if (request == RTE_PMI_REQUEST)
        rte_pmi_server_answer(job->pmi, local, status, body);
    else if (request >= RTE_PMIX_FIRST_REQUEST)
        rte_pmix_answer(job, local, request, status, body);
    else
        rte_service_answer(&job->service->clients[local], request, status, rte_read_rest(body));
}
