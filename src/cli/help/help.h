#pragma once

#include "cli/command_table.h"

// Help for the terminal.
namespace verso::cli {

/// The commands.
std::string overview();

/// The examples and the common options.
std::string shortHelp(const Command& command);

/// Those, and then all other options by topic. With a `subject`, only the options that mention it or belong to a topic
/// that does.
std::string fullHelp(const Command& command, const std::string& subject);

/// Such as "verso inspect [OPTIONS] FILE".
std::string usageOf(const Command& command);

/// The purpose, and the other names that the command has.
std::string descriptionOf(const Command& command);

}  // namespace verso::cli
