/* Moves a unit's models between flash, the staging slot and the live ones.
 *
 * Each live model has a slot, and all models share one for staging. Call everything here from the
 * context that polls the unit, apart from rbf_models_enter and rbf_models_leave. */
#ifndef RBF_MODELS_H
#define RBF_MODELS_H

#include "rbf_records.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Finds each model's pair of banks, and makes its stored version live, or else its factory model.
 * Reads flash, and never writes it. */
void rbf_models_start(const rbf_unit *unit);

/* The label of the model's newest sound record, even one that can't be run. It is all zero for a
 * record of version 1. False, with `label` left alone, if no model is stored. */
bool rbf_models_stored_label(const rbf_models *models, rbf_label *label);

/* As rbf_models_live, for code on any core and at any priority: the slot stays whole until
 * rbf_models_leave, which must follow. It is not `valid` while no model is live. Each model serves
 * one such visitor at a time. Neither call waits. */
const rbf_slot *rbf_models_enter(rbf_models *models);
void rbf_models_leave(rbf_models *models);

const rbf_slot *rbf_models_live_slot(const rbf_models *models);
bool rbf_models_can_store(const rbf_models *models);

/* The history that a model's stages keep. A time series of version 1 has a window instead. */
size_t rbf_history_of_stages(const rbf_model *model);

/* Validates the words that were put in the staging slot, in time that grows with their number. */
rbf_refusal rbf_models_stage(rbf_models *models, rbf_extent extent);

/* Stages a copy of the live model. */
rbf_refusal rbf_models_stage_live(rbf_models *models);

/* Makes the staged model live in one step, as a later state of the same model: it keeps the stamp,
 * and is not stored. */
rbf_refusal rbf_models_publish(rbf_models *models);

/* Stores the staged model, then makes it live. If it can't be stored, nothing changes. This and
 * the next two block for an erase. With an empty label, only the shape meets the contract. */
rbf_refusal rbf_models_commit(rbf_models *models, const rbf_label *label);

/* Stores the live model with the stamp that it has. Refused while there is `trouble`, which that
 * would hide, and while the factory model stands in for a stored one. */
rbf_refusal rbf_models_save(rbf_models *models);

/* Stores that there is no model, and goes back to the factory's, or to none. */
rbf_refusal rbf_models_revert(rbf_models *models);

/* Erases the newest record, and starts the model afresh from the one before it. That is the only
 * way back to a record that can't be run, and so can't be committed. */
void rbf_models_withdraw(rbf_models *models);

#ifdef __cplusplus
}
#endif
#endif
