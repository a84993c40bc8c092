#pragma once

#include "config/config.h"

// The jobs that have no class of their own. Each takes the options of the command of that name, and reports to the
// observer.
namespace verso {

/// Converts a model or a shortlist.
void convert(const Config& config, Observer& observer);

void average(const Config& config, Observer& observer);

/// Returns lines of text that describe a model or a checkpoint.
std::string inspect(const Config& config, Observer& observer);

/// Returns lines of text with the scores of models and of files of translations.
std::string evaluate(const Config& config, Observer& observer);

void report(const Config& config, Observer& observer);

/// Builds a word vocabulary from standard input, and writes it to standard output.
void vocab(const Config& config, Observer& observer);

}  // namespace verso
