# An environment, a fair-share queue and a job definition. Nothing here names batchsim:
#
#   eval "$(batchsim env)" && terraform init && terraform apply

terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

provider "aws" {
  region = "us-east-1"
}

variable "max_vcpus" { default = 64 }
variable "instance_types" {
  type    = list(string)
  default = ["m6i", "c6i"]
}
variable "priority" { default = 1 }
variable "reservation" { default = 10 }
variable "image" { default = "busybox:1.36" }
variable "tags" {
  type    = map(string)
  default = { team = "research", stage = "test" }
}

resource "aws_batch_compute_environment" "spot" {
  name = "spot"
  type = "MANAGED"
  tags = var.tags

  compute_resources {
    type                = "SPOT"
    allocation_strategy = "SPOT_PRICE_CAPACITY_OPTIMIZED"
    min_vcpus           = 0
    max_vcpus           = var.max_vcpus
    instance_type       = var.instance_types
    instance_role       = "arn:aws:iam::123456789012:instance-profile/ecsInstanceRole"
    subnets             = ["subnet-0123456789abcdef0"]
    security_group_ids  = ["sg-0123456789abcdef0"]
  }

  update_policy {
    job_execution_timeout_minutes = 60
    terminate_jobs_on_update      = false
  }
}

resource "aws_batch_scheduling_policy" "teams" {
  name = "teams"
  tags = var.tags

  fair_share_policy {
    compute_reservation = var.reservation
    share_decay_seconds = 3600

    share_distribution {
      share_identifier = "research*"
      weight_factor    = 0.5
    }
  }
}

resource "aws_batch_job_queue" "main" {
  name                  = "main"
  state                 = "ENABLED"
  priority              = var.priority
  scheduling_policy_arn = aws_batch_scheduling_policy.teams.arn
  tags                  = var.tags

  compute_environment_order {
    order               = 1
    compute_environment = aws_batch_compute_environment.spot.arn
  }

  job_state_time_limit_action {
    action           = "CANCEL"
    max_time_seconds = 3600
    reason           = "CAPACITY:INSUFFICIENT_INSTANCE_CAPACITY"
    state            = "RUNNABLE"
  }
}

resource "aws_batch_job_definition" "train" {
  name = "train"
  type = "container"
  tags = var.tags

  container_properties = jsonencode({
    image                = var.image
    command              = ["echo", "Ref::message"]
    environment          = [{ name = "STAGE", value = "test" }]
    resourceRequirements = [{ type = "VCPU", value = "1" }, { type = "MEMORY", value = "2048" }]
    logConfiguration     = { logDriver = "awslogs" }
  })
  parameters = { message = "hello" }

  retry_strategy {
    attempts = 3

    evaluate_on_exit {
      on_status_reason = "Host EC2*"
      action           = "RETRY"
    }
  }

  timeout {
    attempt_duration_seconds = 7200
  }
}
