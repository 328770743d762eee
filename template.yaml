AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Foresay, a forecasting agent for Prophet Arena whose backtests can be believed.

Parameters:
  Variant:
    Type: String
    Default: ""
    Description: The variant served. Empty means panel with a model key, else baseline.
  OpenPredict:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Let anyone who finds /predict spend the daily cap, with no token.
  Bedrock:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Call Claude models through Amazon Bedrock, with the functions' roles and no key.
  DailyUsd:
    Type: Number
    Default: 5
    MinValue: 0
    Description: What the public endpoint may spend on models and search in a UTC day.
  ScheduledUsd:
    Type: Number
    Default: 5
    MinValue: 0
    Description: What the arena, Metaculus and the shadow set may spend in a UTC day.
  MonthlyUsd:
    Type: Number
    Default: 200
    MinValue: 0
    Description: What everything together, runs included, may spend in a month.
  BraveStorage:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Your word that your Brave plan allows storing results.
  RequestsPerSecond:
    Type: Number
    Default: 5
    MinValue: 1
    Description: The gateway's throttle, for each route.
  LongUrl:
    Type: String
    Default: "off"
    AllowedValues: ["on", "off"]
    Description: Add a function URL, which has a longer deadline than the gateway and no throttle.
  LongUrlConcurrency:
    Type: Number
    Default: 0
    MinValue: 0
    Description: Reserved concurrency for that URL, or 0 for none. New accounts cannot reserve any.
  ReplayConcurrency:
    Type: Number
    Default: 4
    MinValue: 1
    MaxValue: 40
    Description: Workers at once, each on eight threads.
  Arena:
    Type: String
    Default: "off"
    AllowedValues: ["on", "off"]
    Description: Poll the arena and submit every ten minutes, and collect results daily.
  ArenaAgent:
    Type: String
    Default: foresay
    Description: The name to register in the arena.
  MetaculusTournament:
    Type: String
    Default: ""
    AllowedPattern: "[A-Za-z0-9,_-]*"
    Description: The slugs of the Metaculus tournaments to poll every ten minutes. Empty is off.
  MetaculusAgainAfterDays:
    Type: Number
    Default: 0
    MinValue: 0
    Description: Forecast a question again when our forecast is this old. 0 is never.
  Shadow:
    Type: String
    Default: "off"
    AllowedValues: ["on", "off"]
    Description: Generate, forecast and resolve the shadow set, every six hours.
  ShadowVariants:
    Type: String
    Default: ""
    Description: The variants that forecast the shadow set. Empty means the one served.
  AlarmEmail:
    Type: String
    Default: ""
    Description: Where alarms go. Empty means no alarms, and no charge for them.
  BudgetUsd:
    Type: Number
    Default: 0
    MinValue: 0
    Description: A monthly AWS Budget for the whole account, mailed to AlarmEmail, or 0 for none.
  LogRetentionDays:
    Type: Number
    Default: 14
    AllowedValues: [1, 3, 7, 14, 30, 90, 365]
  Commit:
    Type: String
    Default: ""
    Description: What /healthz reports. Set by make deploy.
  DeployedAt:
    Type: String
    Default: ""
    Description: Set by make deploy, so that every function restarts and reads the new secrets.

Conditions:
  UsesBedrock: !Equals [!Ref Bedrock, "true"]
  HasLongUrl: !Equals [!Ref LongUrl, "on"]
  ReservesConcurrency: !Not [!Equals [!Ref LongUrlConcurrency, "0"]]
  ArenaIsOn: !Equals [!Ref Arena, "on"]
  MetaculusIsOn: !Not [!Equals [!Ref MetaculusTournament, ""]]
  ShadowIsOn: !Equals [!Ref Shadow, "on"]
  HasEmail: !Not [!Equals [!Ref AlarmEmail, ""]]
  HasBudget: !And [!Condition HasEmail, !Not [!Equals [!Ref BudgetUsd, "0"]]]

Globals:
  Function:
    Runtime: python3.13
    Architectures: [arm64]
    MemorySize: 1769 # One whole processor, which cold starts need.
    EphemeralStorage: {Size: 4096} # Room for a corpus. It is billed only while a function runs.
    Layers: [!Ref CoreLayer]
    Environment:
      Variables:
        FORESAY_BUCKET: !Ref Bucket
        FORESAY_TABLE: !Ref Table
        FORESAY_VARIANT: !Ref Variant
        FORESAY_BEDROCK: !Ref Bedrock
        FORESAY_PREDICT_OPEN: !Ref OpenPredict
        FORESAY_DAILY_USD: !Ref DailyUsd
        FORESAY_SCHEDULED_USD: !Ref ScheduledUsd
        FORESAY_MONTHLY_USD: !Ref MonthlyUsd
        FORESAY_BRAVE_STORAGE: !Ref BraveStorage
        FORESAY_COMMIT: !Ref Commit
        FORESAY_DEPLOYED_AT: !Ref DeployedAt
        FORESAY_HOME: /tmp/foresay
        POWERTOOLS_SERVICE_NAME: !Ref AWS::StackName

Resources:
  CoreLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata:
      BuildMethod: makefile
      BuildArchitecture: arm64
    Properties:
      ContentUri: layers/core
      CompatibleRuntimes: [python3.13]
      CompatibleArchitectures: [arm64]
      RetentionPolicy: Delete

  # Storage. Both outlive the stack: the table holds the ledger and the indexes of what the bucket keeps.

  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      LifecycleConfiguration:
        Rules:
          # The rows that point to these files last for 90 days.
          - {Status: Enabled, Prefix: cache/expiring/, ExpirationInDays: 91}
          - {Status: Enabled, Prefix: cache/expiring/uploads/, ExpirationInDays: 15}
          - {Status: Enabled, Prefix: live/manifests/, ExpirationInDays: 7}

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition: {Bool: {aws:SecureTransport: "false"}}

  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}

  # What every function that runs the pipeline needs. Without ListBucket, S3 calls a missing key forbidden.

  PipelinePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:DeleteItem]
            Resource: !GetAtt Table.Arn
          - Effect: Allow
            Action: s3:ListBucket
            Resource: !GetAtt Bucket.Arn
          - Effect: Allow
            Action: s3:GetObject
            Resource:
              - !Sub "${Bucket.Arn}/cache/*"
              - !Sub "${Bucket.Arn}/corpora/*"
              - !Sub "${Bucket.Arn}/models.toml"
              - !Sub "${Bucket.Arn}/dashboards.toml"
              - !Sub "${Bucket.Arn}/priors.toml"
          - Effect: Allow
            Action: s3:PutObject
            Resource: [!Sub "${Bucket.Arn}/cache/*", !Sub "${Bucket.Arn}/traces/*"]
          - Effect: Allow
            Action: ssm:GetParametersByPath
            Resource: !Sub "arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/foresay/${AWS::StackName}/keys"

  BedrockPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: UsesBedrock
    Properties:
      Roles: # SAM makes one for each function.
        - !Ref PredictFunctionRole
        - !If [HasLongUrl, !Ref LongPredictFunctionRole, !Ref AWS::NoValue]
        - !Ref WorkFunctionRole
        - !Ref LiveFunctionRole
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: bedrock:InvokeModel
            Resource: # A profile may route a call to its model in any region.
              - !Sub "arn:${AWS::Partition}:bedrock:${AWS::Region}:${AWS::AccountId}:inference-profile/*.anthropic.claude-*"
              - !Sub "arn:${AWS::Partition}:bedrock:*::foundation-model/anthropic.claude-*"

  # The doors.

  Api:
    Type: AWS::Serverless::HttpApi
    Properties:
      DefaultRouteSettings:
        ThrottlingRateLimit: !Ref RequestsPerSecond
        ThrottlingBurstLimit: 30

  PredictPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: s3:GetObject
            Resource:
              - !Sub "${Bucket.Arn}/datasets/*"
              - !Sub "${Bucket.Arn}/variants/*"
              - !Sub "${Bucket.Arn}/traces/*" # For a variant with history=live.
          - Effect: Allow
            Action: ssm:GetParametersByPath
            Resource: !Sub "arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/foresay/${AWS::StackName}/predict"

  PredictFunction:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/predict
      Handler: app.handler
      Timeout: 29
      LoggingConfig: {LogGroup: !Ref PredictLogs}
      Policies: [!Ref PipelinePolicy, !Ref PredictPolicy]
      Environment:
        Variables:
          FORESAY_SECRETS: !Sub "/foresay/${AWS::StackName}/keys,/foresay/${AWS::StackName}/predict"
      Events:
        Landing: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: /}}
        Health: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: /healthz}}
        Predict: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: /predict}}
        Chat: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: /chat/completions}}
        ChatV1: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: /v1/chat/completions}}

  LongPredictFunction:
    Type: AWS::Serverless::Function
    Condition: HasLongUrl
    Properties:
      CodeUri: functions/predict
      Handler: app.handler
      Timeout: 330
      ReservedConcurrentExecutions: !If [ReservesConcurrency, !Ref LongUrlConcurrency, !Ref AWS::NoValue]
      FunctionUrlConfig: {AuthType: NONE}
      LoggingConfig: {LogGroup: !Ref PredictLogs}
      Policies: [!Ref PipelinePolicy, !Ref PredictPolicy]
      Environment:
        Variables:
          FORESAY_DEADLINE_S: "300"
          FORESAY_SECRETS: !Sub "/foresay/${AWS::StackName}/keys,/foresay/${AWS::StackName}/predict"

  ConsoleFunction:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/console
      Handler: app.handler
      Timeout: 29
      LoggingConfig: {LogGroup: !Ref ConsoleLogs}
      Environment:
        Variables:
          FORESAY_SECRETS: !Sub "/foresay/${AWS::StackName}/console"
          FORESAY_STATE_MACHINE: !Ref ReplayMachine
          FORESAY_PREDICT_FUNCTION: !Ref PredictFunction
      Events:
        Rest: {Type: HttpApi, Properties: {ApiId: !Ref Api}}
      Policies:
        - Statement:
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:DeleteItem]
              Resource: !GetAtt Table.Arn
            - Effect: Allow
              Action: [s3:ListBucket, s3:GetObject]
              Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            - Effect: Allow
              Action: s3:PutObject
              Resource: [!Sub "${Bucket.Arn}/datasets/*", !Sub "${Bucket.Arn}/cache/expiring/uploads/*"]
            - Effect: Allow
              Action: ssm:GetParametersByPath
              Resource: !Sub "arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/foresay/${AWS::StackName}/console"
            - Effect: Allow
              Action: states:StartExecution
              Resource: !Ref ReplayMachine
            - Effect: Allow
              Action: states:DescribeExecution
              Resource: !Sub "arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-replay:*"
            - Effect: Allow
              Action: lambda:InvokeFunction
              Resource: !GetAtt PredictFunction.Arn

  # Replay.

  PlanFunction:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/replay
      Handler: app.plan
      Timeout: 900
      MemorySize: 3008
      LoggingConfig: {LogGroup: !Ref PlanLogs}
      Environment:
        Variables:
          FORESAY_SECRETS: !Sub "/foresay/${AWS::StackName}/keys" # To refuse a run that lacks one.
          FORESAY_REPLAY_CONCURRENCY: !Ref ReplayConcurrency
          FORESAY_STATE_MACHINE: !Sub "arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}-replay"
      Policies:
        - Statement:
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:DeleteItem]
              Resource: !GetAtt Table.Arn
            - Effect: Allow
              Action: [s3:ListBucket, s3:GetObject]
              Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            - Effect: Allow
              Action: s3:PutObject
              Resource: !Sub "${Bucket.Arn}/runs/*"
            - Effect: Allow
              Action: ssm:GetParametersByPath
              Resource: !Sub "arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/foresay/${AWS::StackName}/keys"
            - Effect: Allow
              Action: states:DescribeExecution
              Resource: !Sub "arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-replay:*"

  WorkFunction:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/replay
      Handler: app.work
      Timeout: 900
      MemorySize: 1024
      LoggingConfig: {LogGroup: !Ref WorkLogs}
      Environment:
        Variables:
          FORESAY_SECRETS: !Sub "/foresay/${AWS::StackName}/keys"
      Policies:
        - !Ref PipelinePolicy
        - Statement:
            # Neither the datasets nor a run's answers: the function that forecasts cannot read a result.
            - Effect: Allow
              Action: s3:GetObject
              Resource:
                - !Sub "${Bucket.Arn}/runs/*/run.json"
                - !Sub "${Bucket.Arn}/runs/*/batches/*"
                - !Sub "${Bucket.Arn}/runs/*/large/*"
            - Effect: Allow
              Action: s3:PutObject
              Resource: !Sub "${Bucket.Arn}/runs/*/large/*"

  ScorerFunction:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/scorer
      Handler: app.handler
      Timeout: 900
      MemorySize: 3008
      LoggingConfig: {LogGroup: !Ref ScorerLogs}
      Policies:
        - Statement:
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:PutItem]
              Resource: !GetAtt Table.Arn
            - Effect: Allow
              Action: s3:ListBucket
              Resource: !GetAtt Bucket.Arn
            - Effect: Allow
              Action: [s3:GetObject, s3:PutObject]
              Resource: !Sub "${Bucket.Arn}/runs/*"

  ReplayMachine:
    Type: AWS::Serverless::StateMachine
    Properties:
      Name: !Sub "${AWS::StackName}-replay"
      DefinitionUri: functions/replay/machine.asl.json
      DefinitionSubstitutions:
        Bucket: !Ref Bucket
        PlanFunction: !GetAtt PlanFunction.Arn
        WorkFunction: !GetAtt WorkFunction.Arn
        ScorerFunction: !GetAtt ScorerFunction.Arn
      Policies:
        - Statement:
            - Effect: Allow
              Action: lambda:InvokeFunction
              Resource: [!GetAtt PlanFunction.Arn, !GetAtt WorkFunction.Arn, !GetAtt ScorerFunction.Arn]
            - Effect: Allow
              Action: s3:GetObject
              Resource: !Sub "${Bucket.Arn}/runs/*/batches.json"
            - Effect: Allow
              Action: states:StartExecution
              Resource: !Sub "arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}-replay"
            - Effect: Allow
              Action: [states:DescribeExecution, states:StopExecution]
              Resource:
                - !Sub "arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-replay:*"
                - !Sub "arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-replay/*" # A Map's children.

  # The arena and the shadow set.

  LiveFunction:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/live
      Handler: app.handler
      Timeout: 900
      MemorySize: 1024
      LoggingConfig: {LogGroup: !Ref LiveLogs}
      Environment:
        Variables:
          FORESAY_SECRETS: !Sub "/foresay/${AWS::StackName}/keys,/foresay/${AWS::StackName}/arena"
          FORESAY_ARENA_AGENT: !Ref ArenaAgent
          FORESAY_SHADOW_VARIANTS: !Ref ShadowVariants
      Policies:
        - !Ref PipelinePolicy
        - Statement:
            - Effect: Allow
              Action: s3:GetObject
              Resource:
                - !Sub "${Bucket.Arn}/datasets/*"
                - !Sub "${Bucket.Arn}/variants/*"
                - !Sub "${Bucket.Arn}/traces/*"
                - !Sub "${Bucket.Arn}/live/*"
            - Effect: Allow
              Action: s3:PutObject
              Resource: !Sub "${Bucket.Arn}/live/*"
            - Effect: Allow
              Action: ssm:GetParametersByPath
              Resource: !Sub "arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/foresay/${AWS::StackName}/arena"

  LiveMachine:
    Type: AWS::Serverless::StateMachine
    Properties:
      Name: !Sub "${AWS::StackName}-live"
      DefinitionUri: functions/live/machine.asl.json
      DefinitionSubstitutions:
        Bucket: !Ref Bucket
        LiveFunction: !GetAtt LiveFunction.Arn
      Events: # Unnamed, since SAM's own names would collide between two stacks in an account.
        Arena:
          Type: ScheduleV2
          Properties:
            OmitName: true
            ScheduleExpression: rate(10 minutes)
            State: !If [ArenaIsOn, ENABLED, DISABLED]
            Input: '{"job": "arena"}'
        ArenaResults:
          Type: ScheduleV2
          Properties:
            OmitName: true
            ScheduleExpression: rate(1 day)
            State: !If [ArenaIsOn, ENABLED, DISABLED]
            Input: '{"job": "resolve"}'
        Metaculus:
          Type: ScheduleV2
          Properties:
            OmitName: true
            ScheduleExpression: rate(10 minutes)
            State: !If [MetaculusIsOn, ENABLED, DISABLED]
            Input: !Sub '{"job": "metaculus", "tournament": "${MetaculusTournament}", "again_after_days": ${MetaculusAgainAfterDays}}'
        MetaculusResults:
          Type: ScheduleV2
          Properties:
            OmitName: true
            ScheduleExpression: rate(1 day)
            State: !If [MetaculusIsOn, ENABLED, DISABLED]
            Input: '{"job": "resolve"}'
        Shadow:
          Type: ScheduleV2
          Properties:
            OmitName: true
            ScheduleExpression: rate(6 hours)
            State: !If [ShadowIsOn, ENABLED, DISABLED]
            Input: '{"job": "shadow"}'
      Policies:
        - Statement:
            - Effect: Allow
              Action: lambda:InvokeFunction
              Resource: !GetAtt LiveFunction.Arn
            - Effect: Allow
              Action: s3:GetObject
              Resource: !Sub "${Bucket.Arn}/live/manifests/*"
            - Effect: Allow
              Action: states:StartExecution
              Resource: !Sub "arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}-live"
            - Effect: Allow
              Action: [states:DescribeExecution, states:StopExecution]
              Resource:
                - !Sub "arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-live:*"
                - !Sub "arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-live/*" # A Map's children.

  # Logs and alarms.

  PredictLogs: {Type: AWS::Logs::LogGroup, Properties: {RetentionInDays: !Ref LogRetentionDays}}
  ConsoleLogs: {Type: AWS::Logs::LogGroup, Properties: {RetentionInDays: !Ref LogRetentionDays}}
  PlanLogs: {Type: AWS::Logs::LogGroup, Properties: {RetentionInDays: !Ref LogRetentionDays}}
  WorkLogs: {Type: AWS::Logs::LogGroup, Properties: {RetentionInDays: !Ref LogRetentionDays}}
  ScorerLogs: {Type: AWS::Logs::LogGroup, Properties: {RetentionInDays: !Ref LogRetentionDays}}
  LiveLogs: {Type: AWS::Logs::LogGroup, Properties: {RetentionInDays: !Ref LogRetentionDays}}

  AlarmTopic:
    Type: AWS::SNS::Topic
    Condition: HasEmail
    Properties:
      Subscription: [{Protocol: email, Endpoint: !Ref AlarmEmail}]

  ErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasEmail
    Properties:
      AlarmDescription: The gateway answered 5xx, or a function crashed or timed out. See docs/runbook.md.
      AlarmActions: [!Ref AlarmTopic]
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      Metrics:
        - {Id: errors, Expression: SUM(METRICS())}
        - Id: gateway
          ReturnData: false
          MetricStat:
            Period: 300
            Stat: Sum
            Metric: {Namespace: AWS/ApiGateway, MetricName: 5xx, Dimensions: [{Name: ApiId, Value: !Ref Api}]}
        - Id: plan
          ReturnData: false
          MetricStat:
            Period: 300
            Stat: Sum
            Metric: {Namespace: AWS/Lambda, MetricName: Errors, Dimensions: [{Name: FunctionName, Value: !Ref PlanFunction}]}
        - Id: work
          ReturnData: false
          MetricStat:
            Period: 300
            Stat: Sum
            Metric: {Namespace: AWS/Lambda, MetricName: Errors, Dimensions: [{Name: FunctionName, Value: !Ref WorkFunction}]}
        - Id: scorer
          ReturnData: false
          MetricStat:
            Period: 300
            Stat: Sum
            Metric: {Namespace: AWS/Lambda, MetricName: Errors, Dimensions: [{Name: FunctionName, Value: !Ref ScorerFunction}]}
        - Id: live
          ReturnData: false
          MetricStat:
            Period: 300
            Stat: Sum
            Metric: {Namespace: AWS/Lambda, MetricName: Errors, Dimensions: [{Name: FunctionName, Value: !Ref LiveFunction}]}

  FallbacksAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasEmail
    Properties:
      AlarmDescription: Three or more live forecasts fell back to the baseline in an hour. See docs/runbook.md.
      AlarmActions: [!Ref AlarmTopic]
      Namespace: Foresay
      MetricName: Fallbacks
      Dimensions: [{Name: service, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 3600
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 3
      EvaluationPeriods: 1
      TreatMissingData: notBreaching

  LiveHaltsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasEmail
    Properties:
      AlarmDescription: A scheduled pass met a refused key or a spent quota, or could submit nothing. See docs/runbook.md.
      AlarmActions: [!Ref AlarmTopic]
      Namespace: Foresay
      MetricName: LiveHalts
      Dimensions: [{Name: service, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 3600
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: notBreaching

  Budget:
    Type: AWS::Budgets::Budget
    Condition: HasBudget
    Properties:
      Budget:
        BudgetType: COST
        TimeUnit: MONTHLY
        BudgetLimit: {Amount: !Ref BudgetUsd, Unit: USD}
      NotificationsWithSubscribers:
        - Notification: {NotificationType: ACTUAL, ComparisonOperator: GREATER_THAN, Threshold: 80}
          Subscribers: [{SubscriptionType: EMAIL, Address: !Ref AlarmEmail}]

Outputs:
  Url:
    Value: !Sub "https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}"
  LongUrl:
    Condition: HasLongUrl
    Value: !GetAtt LongPredictFunctionUrl.FunctionUrl
  Bucket:
    Value: !Ref Bucket
  Table:
    Value: !Ref Table
  StateMachine:
    Value: !Ref ReplayMachine
