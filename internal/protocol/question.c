/* question.c - what kind of question each is. */
#include "internal/protocol/question.h"

bool rte_is_about_snapshots(rte_question question)
{
    return question >= RTE_ASK_WISH;
}

rte_activity rte_activity_of_question(rte_question question)
{
    return question == RTE_ASK_SPAWN || question == RTE_ASK_START ? RTE_IN_SPAWN
           : question == RTE_ASK_LOOKUP                           ? RTE_IN_LOOKUP
                                                                  : RTE_IN_REQUEST;
}
